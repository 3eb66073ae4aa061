//! The accounting rules, free of IO.

use std::collections::HashMap;

use framesift_proto::{Budget, ByteCount, Cost, FrameCount, FrameIndex, Problem, ProblemKind};

use super::{Item, Payer, Receipt, no_such_budget};

/// The part of the ledger that one transaction reads and changes.
#[derive(Default)]
pub struct Batch<'a> {
    budgets: HashMap<(&'a Payer, &'a str), Option<Budget>>,
    items: HashMap<&'a Item, Standing>,
    /// Items in the order of their first delivery, which the ledger keeps.
    order: Vec<&'a Item>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sent {
    pub frame: FrameIndex,
    pub deliveries: u64,
    pub bytes: ByteCount,
}

struct Standing {
    frame_paid: bool,
    sent: Sent,
}

impl<'a> Batch<'a> {
    pub fn knows_budget(&self, item: &'a Item) -> bool {
        self.budgets.contains_key(&(&item.payer, &item.budget))
    }

    pub fn load_budget(&mut self, item: &'a Item, budget: Option<Budget>) {
        self.budgets.insert((&item.payer, &item.budget), budget);
    }

    pub fn knows_item(&self, item: &Item) -> bool {
        self.items.contains_key(item)
    }

    pub fn load_item(&mut self, item: &'a Item, frame_paid: bool) {
        self.items.insert(item, Standing { frame_paid, sent: Sent::default() });
    }

    /// A look is one frame however often it is sent, and its bytes count every time. A refusal
    /// changes nothing.
    pub fn charge(
        &mut self,
        item: &'a Item,
        frame: FrameIndex,
        bytes: ByteCount,
    ) -> Result<Receipt, Problem> {
        let budget = self.budgets.get_mut(&(&item.payer, item.budget.as_str())).and_then(Option::as_mut);
        let (budget, standing) =
            budget.zip(self.items.get_mut(item)).ok_or_else(|| no_such_budget(&item.budget))?;
        let cost = Cost { frames: FrameCount(u64::from(!standing.frame_paid)), bytes };
        if !budget.left().allows(cost) {
            let detail = format!("this frame costs {cost} and the budget has {} left", budget.left());
            return Err(ProblemKind::OverBudget.because(detail));
        }
        budget.spent += cost;
        if standing.sent.deliveries == 0 {
            self.order.push(item);
        }
        standing.frame_paid = true;
        standing.sent =
            Sent { frame, deliveries: standing.sent.deliveries + 1, bytes: standing.sent.bytes + bytes };
        Ok(Receipt { cost, left: budget.left() })
    }

    pub fn sent(&self) -> impl Iterator<Item = (&'a Item, Sent)> {
        self.order.iter().map(|item| (*item, self.items[item].sent))
    }

    pub fn budgets(&self) -> impl Iterator<Item = &Budget> {
        self.budgets.values().flatten()
    }
}
