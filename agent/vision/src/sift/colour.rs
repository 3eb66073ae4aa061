//! The five descriptors differ only in which channels they describe.

use std::fmt;

use serde::{Deserialize, Serialize};
use tch::Tensor;

/// Half a level of 255. A pixel that is darker has no colour to speak of.
const DARKEST: f64 = 0.002;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Descriptor {
    Sift,
    Opponent,
    Rgb,
    C,
    Rg,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Channel {
    Intensity,
    Red,
    Green,
    Blue,
    O1,
    O2,
    O1ByIntensity,
    O2ByIntensity,
    RedShare,
    GreenShare,
}

impl Descriptor {
    pub const ALL: [Self; 5] = [Self::Sift, Self::Opponent, Self::Rgb, Self::C, Self::Rg];

    pub(super) fn channels(self) -> &'static [Channel] {
        use Channel::*;
        match self {
            Self::Sift => &[Intensity],
            Self::Opponent => &[O1, O2, Intensity],
            Self::Rgb => &[Red, Green, Blue],
            Self::C => &[O1ByIntensity, O2ByIntensity, Intensity],
            Self::Rg => &[RedShare, GreenShare, Intensity],
        }
    }

    pub(super) fn length(self) -> i64 {
        super::LENGTH * self.channels().len() as i64
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sift => "SIFT",
            Self::Opponent => "OpponentSIFT",
            Self::Rgb => "RGB-SIFT",
            Self::C => "C-SIFT",
            Self::Rg => "rgSIFT",
        })
    }
}

impl Channel {
    /// From `[colour, row, column]`. A descriptor ignores a channel's scale and offset, so the usual factors
    /// are left out, and a share is counted from a third, which makes black as colourless as grey.
    pub fn of(self, rgb: &Tensor) -> Tensor {
        let [red, green, blue] = [0, 1, 2].map(|colour| rgb.get(colour));
        let by_intensity = |channel: Tensor| channel / Self::Intensity.of(rgb).clamp_min(DARKEST);
        match self {
            Self::Intensity => (red + green + blue) / 3.0,
            Self::Red => red,
            Self::Green => green,
            Self::Blue => blue,
            Self::O1 => red - green,
            Self::O2 => red + green - blue * 2.0,
            Self::O1ByIntensity => by_intensity(Self::O1.of(rgb)),
            Self::O2ByIntensity => by_intensity(Self::O2.of(rgb)),
            Self::RedShare => by_intensity(red * 2.0 - green - blue),
            Self::GreenShare => by_intensity(green * 2.0 - red - blue),
        }
    }
}
