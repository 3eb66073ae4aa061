//! A chain of `K` hidden states along a video's frames.

mod axis;
mod chain;
mod dynamics;
mod emission;

pub use axis::{Axis, Pace};
pub(crate) use chain::Edge;
pub use chain::{Chain, Evidence, Forgetting};
pub use dynamics::Dynamics;
pub use emission::Emission;
pub(crate) use emission::bracket;

/// One number for each hidden state.
pub type PerState<const K: usize> = nalgebra::SVector<f64, K>;
/// Row `i`, column `j`: from state `i` to state `j`.
pub type Transitions<const K: usize> = nalgebra::SMatrix<f64, K, K>;

/// Where something lies, seen from a frame. The forward and backward passes are one piece of code,
/// told apart by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Earlier,
    Later,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Earlier, Self::Later];

    pub fn opposite(self) -> Self {
        match self {
            Self::Earlier => Self::Later,
            Self::Later => Self::Earlier,
        }
    }

    /// The frame `distance` to this side of `frame`.
    pub fn step(self, frame: u64, distance: u64) -> u64 {
        match self {
            Self::Earlier => frame - distance,
            Self::Later => frame + distance,
        }
    }
}

/// The likelihood of a verdict on whether the thing is in view. `positive` is 1 for the states in which it is.
pub fn certainty<const K: usize>(positive: &PerState<K>, verdict: bool) -> PerState<K> {
    // Far below rounding. Zero would give no belief at all where verdicts differ and no time passes.
    const DOUBT: f64 = 1e-30;
    positive.map(|state| if state == f64::from(verdict) { 1.0 } else { DOUBT })
}

pub(crate) fn normalised<const K: usize>(weights: PerState<K>) -> PerState<K> {
    weights / weights.sum()
}
