//! A command's budget, which outlasts a run that is cut short.

use std::fmt::Debug;
use std::sync::Arc;

use framesift_proto::{ByteCount, Cost};

use crate::budget::Budget;
use crate::fleet::Fleet;
use crate::link::{Journal, Meter};
use crate::site::Origin;
use crate::sources::Sources;

#[derive(clap::Args)]
pub struct Spending {
    /// The most to spend on all sources together: 2%, 300frames, 5MB or 90s [default: 10% of the frames, at
    /// least 30 and at most 2 MB]
    #[arg(long, allow_hyphen_values = true)]
    budget: Option<Budget>,
    /// Start with a whole budget, though the same command was left unfinished
    #[arg(long)]
    fresh: bool,
}

/// One run of a command.
pub struct Run {
    pub fleet: Fleet,
    /// What unfinished runs had spent.
    pub earlier: ByteCount,
}

impl Spending {
    pub fn budget(&self) -> Budget {
        self.budget.unwrap_or_default()
    }

    /// `job` tells this command from others on the same sources. Spends nothing.
    pub async fn begin(
        &self,
        sources: &Sources,
        origins: Vec<Origin>,
        job: impl Debug,
    ) -> anyhow::Result<Run> {
        let budget = self.budget();
        let identity = format!("{:?}", (sources.identity(&origins), job, budget));
        let journal = match budget {
            // There is no spending to carry over.
            Budget::Time(_) => None,
            _ => {
                Some(Arc::new(Journal::open(&crate::home::folder()?, &identity, origins.len(), self.fresh)?))
            }
        };
        let meter = Meter::new(budget.bytes(), origins.len(), journal);
        let fleet = Fleet::new(sources.sites(origins, &meter).await?, meter, budget);
        let Cost { frames, bytes: earlier } = fleet.spent();
        if earlier.0 > 0 {
            tracing::info!(
                "Resuming this command, which has spent up to {frames} and {earlier} of its budget; --fresh starts anew."
            );
        } else if budget == Budget::Default {
            tracing::info!("No --budget given: using {budget}.");
        }
        Ok(Run { fleet, earlier })
    }
}

impl Run {
    /// Once it `is_over`, the same command gets a whole budget. That is `None` after an error.
    pub fn end(&self, is_over: Option<bool>) {
        // A mistyped option or token has not begun anything.
        if is_over.unwrap_or(self.earlier.0 == 0 && self.fleet.spent().frames.0 == 0) {
            self.fleet.meter.journal().iter().for_each(|(journal, _)| journal.end());
        }
    }
}
