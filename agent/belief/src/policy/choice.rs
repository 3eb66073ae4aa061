use std::sync::Arc;

use framesift_proto::{FrameCount, Seconds, Share};
use serde::Serialize;

use super::auto::Auto;
use super::baseline::Baseline;
use super::fitted::Fitted;
use super::paper::Paper;
use super::quota::Quotas;
use super::unlabelled::Unlabelled;
use super::{Blind, Policy, Scale};
use crate::Axis;
use crate::fit::{Calibration, Fit, PaperChain};

/// What is known about a scorer before the search.
#[derive(Clone, Debug)]
pub enum Knowledge {
    Unlabelled(Scale),
    Fitted(Arc<Fit>),
}

impl Knowledge {
    pub fn calibration(&self) -> Calibration {
        match self {
            Self::Unlabelled(scale) => Calibration::assumed(*scale),
            Self::Fitted(fit) => fit.calibration.clone(),
        }
    }

    /// A trained scorer gives logits, and its cut is where its calibration says.
    pub fn scale(&self) -> Scale {
        match self {
            Self::Unlabelled(scale) => *scale,
            Self::Fitted(fit) => {
                let threshold = fit.calibration.even_odds();
                Scale { threshold, unit: 1.0, lowest_cut: threshold, highest_cut: threshold }
            }
        }
    }

    pub(crate) fn blind(&self, axes: Vec<Axis>) -> Box<dyn Blind> {
        match self {
            Self::Unlabelled(scale) => Box::new(Auto::new(Unlabelled::new(*scale), axes)),
            Self::Fitted(fit) => Box::new(Auto::new(Fitted::new(fit), axes)),
        }
    }

    fn paper_chain(&self) -> (PaperChain, Seconds) {
        match self {
            Self::Unlabelled(scale) => PaperChain::assumed(*scale),
            Self::Fitted(fit) => (fit.paper.clone(), fit.step_s),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PolicyName {
    /// One budget over all videos, spent where it removes the most expected loss
    #[default]
    Auto,
    /// The published policy: two states, three score bins, the same share of every video
    Paper,
    /// An even grid
    Uniform,
    /// An even grid on 80% of the budget, then the largest jumps and longest gaps
    Bisect,
}

impl std::fmt::Display for PolicyName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl PolicyName {
    /// `auto` needs no `share`: it goes on for as long as it is asked.
    pub fn start(self, knowledge: &Knowledge, axes: Vec<Axis>, share: Share) -> Box<dyn Policy> {
        let lengths: Vec<FrameCount> = axes.iter().map(Axis::frames).collect();
        let shares = self.quotas(share, &lengths).into_iter().zip(lengths);
        match self {
            Self::Auto => knowledge.blind(axes),
            Self::Paper => {
                let (chain, step) = knowledge.paper_chain();
                let (dynamics, chain) = (Arc::new(chain.dynamics(step)), Arc::new(chain));
                let paper =
                    |axis| Paper { planner: chain.planner(dynamics.clone(), axis), chain: chain.clone() };
                Box::new(Quotas::new(
                    axes.into_iter().zip(shares).map(|(axis, (quota, frames))| (paper(axis), quota, frames)),
                ))
            }
            Self::Uniform | Self::Bisect => {
                let calibration = Arc::new(knowledge.calibration());
                let baseline = if self == Self::Uniform { Baseline::uniform } else { Baseline::bisect };
                Box::new(Quotas::new(
                    shares
                        .map(|(quota, frames)| (baseline(calibration.clone(), quota, frames), quota, frames)),
                ))
            }
        }
    }

    /// How many frames it may ask for in all.
    pub fn frames(self, share: Share, lengths: &[FrameCount]) -> FrameCount {
        self.quotas(share, lengths).into_iter().sum()
    }

    /// Whether a run on a small budget is the beginning of the run on a larger one.
    pub fn is_incremental(self) -> bool {
        matches!(self, Self::Auto | Self::Paper)
    }

    /// The paper drops each video's fraction of a frame. The others carry it over to the next video.
    fn quotas(self, share: Share, lengths: &[FrameCount]) -> Vec<FrameCount> {
        let mut before = FrameCount(0);
        let quota = |frames: &FrameCount| {
            let carried = if self == Self::Paper { FrameCount(0) } else { before };
            before += *frames;
            share.of(carried + *frames).saturating_sub(share.of(carried))
        };
        lengths.iter().map(quota).collect()
    }
}
