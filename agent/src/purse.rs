//! Divides one budget among sites that each go at their own pace. Free of IO.
//!
//! Left alone, quick links would spend it all before a slow one had answered. So each site has a fair
//! share, by its length of footage. Half of that it may spend freely. Beyond that it goes on only while its
//! next look promises nearly as much as any other site's. The share of a site that is not answering is kept
//! for it, and holds nobody else up.

use framesift_proto::{ByteCount, FrameCount, Limit, Seconds};

use crate::budget::Budget;
use crate::search::Turn;

const FREE_PART: f64 = 0.5;
const NEARLY_AS_MUCH: f64 = 0.5;

/// One site's claim on the budget.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claim {
    /// `None` until it has been listed.
    pub footage: Option<(FrameCount, Seconds)>,
    /// With those under way.
    pub frames: FrameCount,
    pub bytes: ByteCount,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    /// It is being listed, is making its track, or is silent.
    #[default]
    Absent,
    /// With the loss that its next look would remove for its price, if its policy can say.
    Buying(Option<f64>),
    Done,
}

/// Of the footage that is listed so far.
pub fn listed_frames(claims: &[Claim]) -> FrameCount {
    claims.iter().filter_map(|claim| Some(claim.footage?.0)).sum()
}

pub struct Purse {
    pub budget: Budget,
    pub claims: Vec<Claim>,
}

impl Purse {
    pub fn frames(&self) -> FrameCount {
        listed_frames(&self.claims)
    }

    pub fn limit(&self) -> Limit {
        self.budget.limit(self.frames())
    }

    /// What the limit cannot outgrow as more is listed.
    pub fn ceiling(&self) -> Limit {
        Limit { frames: self.limit().frames.filter(|_| !self.may_grow()), ..self.limit() }
    }

    /// Each site's part of the footage. One that is not listed yet is taken for an average one.
    pub fn shares(&self) -> Vec<f64> {
        let lengths = self.claims.iter().map(|claim| claim.footage.map(|(_, length)| length.0));
        let (listed, total) =
            lengths.clone().flatten().fold((0.0, 0.0), |(count, sum), length| (count + 1.0, sum + length));
        let mean = if total > 0.0 { total / listed } else { 1.0 };
        let all: f64 = lengths.clone().map(|length| length.unwrap_or(mean)).sum();
        lengths.map(|length| length.unwrap_or(mean) / all.max(f64::MIN_POSITIVE)).collect()
    }

    /// Of frames, for now.
    pub fn is_empty(&self) -> bool {
        self.limit()
            .frames
            .is_some_and(|limit| self.claims.iter().map(|claim| claim.frames).sum::<FrameCount>() >= limit)
    }

    /// Whether this site may ask for another look. The meter has the last word on bytes.
    pub fn turn(&self, site: usize) -> Turn {
        let (limit, shares) = (self.limit(), self.shares());
        if self.is_empty() {
            return if self.may_grow() { Turn::Wait } else { Turn::Spent };
        }
        // A site that is not listed has added nothing to a share of the frames.
        let in_frames = |(claim, share): (&Claim, &f64)| {
            if self.may_grow() && claim.footage.is_none() { 0.0 } else { *share }
        };
        let frame_shares: Vec<_> = self.claims.iter().zip(&shares).map(in_frames).collect();
        let is_open = |limit: Option<u64>, shares: &[f64], used: fn(&Claim) -> u64| {
            limit.is_none_or(|limit| self.is_open(site, limit as f64, shares, |claim| used(claim) as f64))
        };
        let may_go = is_open(limit.frames.map(|limit| limit.0), &frame_shares, |claim| claim.frames.0)
            && is_open(limit.bytes.map(|limit| limit.0), &shares, |claim| claim.bytes.0);
        if may_go { Turn::Go } else { Turn::Wait }
    }

    fn is_open(&self, site: usize, limit: f64, shares: &[f64], used: impl Fn(&Claim) -> f64) -> bool {
        let all_shares = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let fair = |at: usize| limit * shares[at] / all_shares;
        let others = || self.claims.iter().enumerate().filter(|(at, _)| *at != site);
        let absent = others().filter(|(_, claim)| claim.stage == Stage::Absent);
        let kept: f64 = absent.map(|(at, claim)| (fair(at) - used(claim)).max(0.0)).sum();
        if kept > 0.0 && self.claims.iter().map(&used).sum::<f64>() + 1.0 + kept > limit {
            return false;
        }
        let promise = |claim: &Claim| if let Stage::Buying(promise) = claim.stage { promise } else { None };
        let best = others().filter_map(|(_, claim)| promise(claim)).fold(0.0, f64::max);
        used(&self.claims[site]) + 1.0 <= FREE_PART * fair(site)
            || promise(&self.claims[site]).is_none_or(|own| own >= NEARLY_AS_MUCH * best)
    }

    fn may_grow(&self) -> bool {
        matches!(self.budget, Budget::Default | Budget::Share(_))
            && self.claims.iter().any(|claim| claim.footage.is_none())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn purse(frames: u64, sites: &[(f64, Stage)]) -> Purse {
        let claim = |&(length, stage)| Claim {
            footage: Some((FrameCount(1000), Seconds(length))),
            stage,
            ..Claim::default()
        };
        Purse { budget: Budget::Frames(FrameCount(frames)), claims: sites.iter().map(claim).collect() }
    }

    /// What the first site gets to buy while the others stand still.
    fn alone(mut purse: Purse) -> (u64, Turn) {
        while purse.turn(0) == Turn::Go {
            purse.claims[0].frames.0 += 1;
        }
        (purse.claims[0].frames.0, purse.turn(0))
    }

    #[test]
    fn a_quick_site_leaves_a_slow_one_what_it_deserves() {
        let beside = |other| alone(purse(100, &[(10.0, Stage::Buying(Some(1.0))), (30.0, other)]));
        assert_eq!(beside(Stage::Absent), (25, Turn::Wait));
        assert_eq!(beside(Stage::Buying(Some(9.0))), (12, Turn::Wait));
        assert_eq!(beside(Stage::Buying(Some(0.1))), (100, Turn::Spent));
        assert_eq!(beside(Stage::Done), (100, Turn::Spent));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn sites_in_any_order_spend_exactly_the_budget_and_never_all_wait(
            frames in 0..200_u64,
            lengths in prop::collection::vec(0.1..1e4, 1..9),
            steps in prop::collection::vec((any::<prop::sample::Index>(), 0.0..9.0), 200),
        ) {
            let mut purse = purse(frames, &Vec::from_iter(lengths.iter().map(|length| (*length, Stage::Buying(Some(1.0))))));
            for (choice, promise) in steps {
                let free: Vec<_> = (0..lengths.len()).filter(|site| purse.turn(*site) == Turn::Go).collect();
                if !free.is_empty() {
                    let claim = &mut purse.claims[*choice.get(&free)];
                    (claim.frames.0, claim.stage) = (claim.frames.0 + 1, Stage::Buying(Some(promise)));
                }
            }
            prop_assert_eq!(purse.claims.iter().map(|claim| claim.frames.0).sum::<u64>(), frames);
            prop_assert_eq!(purse.turn(0), Turn::Spent);
        }
    }
}
