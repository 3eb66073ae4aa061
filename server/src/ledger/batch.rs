//! The accounting rules, free of IO.

use std::collections::{BTreeMap, HashMap, HashSet};

use framesift_proto::{Budget, ByteCount, Cost, FrameCount, FrameIndex, Problem, ProblemKind};

use jiff::civil::Date;

use super::quota::{self, Allowance};
use super::{Item, Payer, Receipt, Usage, no_such_budget};

/// The part of the ledger that one transaction reads and changes.
#[derive(Default)]
pub struct Batch<'a> {
    pub today: Date,
    pub allowances: HashMap<&'a Payer, Allowance>,
    pub budgets: HashMap<(&'a Payer, &'a str), Budget>,
    /// Items whose frame has been charged.
    pub paid: HashSet<&'a Item>,
    /// In the order of their first delivery, which the ledger keeps.
    pub sent: Vec<(&'a Item, Sent)>,
    /// By the name of the video.
    pub usage: BTreeMap<(&'a Payer, &'a str), Usage>,
    places_in_sent: HashMap<&'a Item, usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sent {
    pub frame: FrameIndex,
    pub deliveries: u64,
    pub bytes: ByteCount,
}

impl<'a> Batch<'a> {
    /// A look is one frame however often it is sent, and its bytes count every time. A refusal
    /// changes nothing.
    pub fn charge(
        &mut self,
        item: &'a Item,
        frame: FrameIndex,
        bytes: ByteCount,
    ) -> Result<Receipt, Problem> {
        self.check(&item.payer, bytes)?;
        let budget = self.budgets.get_mut(&(&item.payer, item.budget.as_str()));
        let budget = budget.ok_or_else(|| no_such_budget(&item.budget))?;
        let cost = Cost { frames: FrameCount(u64::from(!self.paid.contains(item))), bytes };
        if !budget.left().allows(cost) {
            let detail = format!("this costs {cost} and the budget has {} left", budget.left());
            return Err(ProblemKind::OverBudget.because(detail));
        }
        budget.spent += cost;
        let left = budget.left();

        self.paid.insert(item);
        let place = *self.places_in_sent.entry(item).or_insert_with(|| {
            self.sent.push((item, Sent { frame, ..Sent::default() }));
            self.sent.len() - 1
        });
        self.sent[place].1.deliveries += 1;
        self.sent[place].1.bytes += bytes;
        let usage = Usage { frames: cost.frames, picture_bytes: bytes, ..Usage::default() };
        self.record(&item.payer, &item.video_name, usage);
        Ok(Receipt { cost, left, day: self.today })
    }

    /// For a reply that is no frame. It counts against the token's quota, and no budget.
    pub fn pass(&mut self, payer: &'a Payer, bytes: ByteCount) -> Result<(), Problem> {
        self.check(payer, bytes)?;
        self.record(payer, "", Usage { other_bytes: bytes, ..Usage::default() });
        Ok(())
    }

    /// Also for what has happened already, and cannot be refused.
    pub fn record(&mut self, payer: &'a Payer, video_name: &'a str, usage: Usage) {
        if let Some(allowance) = self.allowances.get_mut(payer) {
            allowance.add(usage.link_bytes());
        }
        *self.usage.entry((payer, video_name)).or_default() += usage;
    }

    /// Only these have changed.
    pub fn charged_budgets(&self) -> impl Iterator<Item = &Budget> {
        let charged: HashSet<_> = self.sent.iter().map(|(item, _)| item.budget.as_str()).collect();
        self.budgets.values().filter(move |budget| charged.contains(budget.id.as_str()))
    }

    pub fn used_allowances(&self) -> impl Iterator<Item = (&'a Payer, &Allowance)> {
        let used: HashSet<_> = self.usage.keys().map(|(payer, _)| *payer).collect();
        self.allowances
            .iter()
            .map(|(payer, allowance)| (*payer, allowance))
            .filter(move |it| used.contains(it.0))
    }

    fn check(&self, payer: &Payer, bytes: ByteCount) -> Result<(), Problem> {
        self.allowances.get(payer).ok_or_else(quota::revoked)?.check(bytes)
    }
}

#[cfg(test)]
mod tests {
    use framesift_proto::{Limit, Version, VideoId};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::Quota;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

        #[test]
        fn exactly_what_fits_the_budget_and_the_quota_is_charged(
            frames in prop::option::of(0..8_u64),
            bytes in prop::option::of(0..900_u64),
            daily in prop::option::of(0..900_u64),
            requests in prop::collection::vec((0..10_usize, 1..100_u64), 0..40),
        ) {
            let payer = Payer("payer".to_owned());

            let item = |instant_us| Item {
                payer: payer.clone(),
                budget: "budget".to_owned(),
                video: VideoId::of(b""),
                video_name: "yard".to_owned(),
                version: Version::of(b""),
                instant_us,
                look: "8x8q80".to_owned(),
            };
            let (items, mut batch) = ((0..10).map(item).collect::<Vec<_>>(), Batch::default());
            let limit = Limit { frames: frames.map(FrameCount), bytes: bytes.map(ByteCount) };
            batch.budgets.insert((&payer, "budget"), Budget { id: "budget".to_owned(), limit, spent: Cost::default() });
            let quota = Quota { daily: daily.map(ByteCount), monthly: None };
            batch.allowances.insert(&payer, Allowance { quota, ..Allowance::default() });

            let cost = |sent: &[(usize, u64)]| Cost {
                frames: FrameCount(sent.iter().map(|(item, _)| item).collect::<HashSet<_>>().len() as u64),
                bytes: ByteCount(sent.iter().map(|(_, bytes)| bytes).sum()),
            };
            let mut sent = Vec::new();
            for request in requests {
                let then = cost(&[&sent[..], &[request]].concat());
                let fits = frames.is_none_or(|most| then.frames.0 <= most)
                    && bytes.into_iter().chain(daily).all(|most| then.bytes.0 <= most);
                prop_assert_eq!(batch.charge(&items[request.0], FrameIndex(0), ByteCount(request.1)).is_ok(), fits);
                sent.extend(fits.then_some(request));
            }
            let written = [batch.charged_budgets().count(), batch.used_allowances().count()];
            prop_assert_eq!(written, [usize::from(!sent.is_empty()); 2]);
            let rows = Cost {
                frames: FrameCount(batch.sent.len() as u64),
                bytes: batch.sent.iter().map(|(_, sent)| sent.bytes).sum(),
            };
            let usage = batch.usage.values().next().copied().unwrap_or_default();
            let used = Cost { frames: usage.frames, bytes: usage.picture_bytes };
            prop_assert_eq!([batch.budgets[&(&payer, "budget")].spent, rows, used], [cost(&sent); 3]);
        }
    }
}
