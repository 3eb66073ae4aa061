//! A result as a browser shows it, on the page and in a report. `agent/web/types.d.ts` has the same types.

use std::fmt;

use serde::Serialize;

use super::{Lane, Report, printable};
use crate::expedition::Findings;
use crate::site::{Skipped, Unreached};
use crate::store::Store;

#[derive(Clone, Default, Serialize)]
pub struct Exhibit {
    /// Tells one question on the page from the next.
    pub inquiry: u64,
    pub question: String,
    /// Its cards are shots in order, and have no probability.
    pub is_ranking: bool,
    pub lanes: Vec<Lane>,
    /// `None` while the search goes on.
    pub closing: Option<Closing>,
    /// The pictures that a verdict would teach most about.
    pub asking: Vec<i64>,
    /// The concept that holds the verdicts until they are saved.
    pub draft: Option<String>,
}

/// What was found, what may have been missed, and what it cost.
#[derive(Clone, Serialize)]
pub struct Closing {
    pub found: String,
    pub doubt: String,
    pub cost: String,
    pub unreached: Vec<Unreached>,
    pub skipped: Vec<Skipped>,
}

impl fmt::Display for Closing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}\n{}", self.found, self.doubt, self.cost)?;
        let mut sources: Vec<_> = self.unreached.iter().map(|lost| printable(&lost.source)).collect();
        sources.dedup();
        if sources.is_empty() {
            Ok(())
        } else {
            write!(f, "\nNot searched to the end: {}.", sources.join(", "))
        }
    }
}

impl Exhibit {
    pub async fn of_search(report: &Report, findings: &Findings, store: &Store) -> anyhow::Result<Self> {
        let Findings { videos, coverage, seen, .. } = findings;
        let mut lanes = Lane::of_beliefs(videos, coverage, &findings.belief(), seen);
        Lane::sharpen(&mut lanes, videos, store).await?;
        Ok(Self {
            question: report.question.clone(),
            lanes,
            closing: Some(report.closing()),
            ..Self::default()
        })
    }
}
