//! The kinds of look, and what each can be trusted to show.

use framesift_proto::{Area, ByteCount};
use serde::{Deserialize, Serialize};

/// How well a look shows its part of the picture. The store keeps these numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    /// The networks' own size, in good quality: the paper's look, and the one that concepts are trained on.
    #[default]
    Standard = 0,
    /// For a crop that one thing fills.
    Glimpse = 1,
    Closer = 2,
    Closest = 3,
    /// For a whole scene, at a third of the standard's bytes.
    Wide = 4,
}

impl Detail {
    pub const ALL: [Self; 5] = [Self::Standard, Self::Glimpse, Self::Closer, Self::Closest, Self::Wide];
    /// Headers and packets, in both directions.
    pub const OVERHEAD: ByteCount = ByteCount(330);

    pub fn usual_picture(self) -> ByteCount {
        ByteCount(match self {
            Self::Standard => 3500,
            Self::Glimpse => 280,
            Self::Closer => 700,
            Self::Closest => 1600,
            Self::Wide => 1300,
        })
    }

    pub fn usual_cost(self) -> ByteCount {
        self.usual_picture() + Self::OVERHEAD
    }
}

/// Which part of a frame is shown, and how well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    pub area: Area,
    pub detail: Detail,
}

impl Default for View {
    fn default() -> Self {
        Self { area: Area::WHOLE, detail: Detail::Standard }
    }
}
