//! A search or a ranking, run for the page, and what came of it.

use std::rc::Rc;

use anyhow::{bail, ensure};
use framesift_proto::Cost;
use tokio::time::Instant;

use super::ask::Scope;
use super::desk::{Desk, Run};
use super::shots::Shots;
use super::tab::Purpose;
use crate::buyer::Seen;
use crate::expedition::{Expedition, Findings, Standing};
use crate::fleet::Fleet;
use crate::footage::Video;
use crate::report::{Exhibit, Lane, Rationed, Report};
use crate::scorer::{Loading, Question};
use crate::search::Stopped;
use crate::teaching::Lesson;

pub enum Outcome {
    Search { fleet: Rc<Fleet>, findings: Box<Findings>, stopped: Stopped },
    Ranking(Box<Shots>),
}

impl Outcome {
    pub async fn seek(
        desk: &Desk,
        question: &Question,
        scorer: Loading,
        scope: &Scope,
        run: &Run,
    ) -> anyhow::Result<Self> {
        let fleet = desk.tab.fleet(Purpose::Searches, run.budget, |site| scope.includes(site))?;
        run.spending.replace(Some((fleet.clone(), Instant::now())));
        let outcome = if scope.is_ranking {
            Shots::rank(desk, question, scope, &fleet, run).await.map(Box::new).map(Self::Ranking)
        } else {
            Self::search(desk, question, scorer, scope, &fleet, run).await
        };
        fleet.hang_up(&run.impatience).await;
        let outcome = outcome?;
        outcome.videos().iter().for_each(|video| desk.remember(&video.site.name, &video.info));
        Ok(outcome)
    }

    async fn search(
        desk: &Desk,
        question: &Question,
        scorer: Loading,
        scope: &Scope,
        fleet: &Rc<Fleet>,
        run: &Run,
    ) -> anyhow::Result<Self> {
        let drawing = Rationed::new(fleet.sites.len(), Instant::now());
        let draw = |Standing { site, videos, coverage, policy, seen }: Standing| {
            drawing.if_due(site, || {
                videos.iter().for_each(|video| desk.remember(&video.site.name, &video.info));
                let mut exhibit = Exhibit { closing: None, asking: Vec::new(), ..desk.exhibit.take() };
                exhibit.lanes.retain(|lane| lane.source != fleet.sites[site].name);
                exhibit.lanes.extend(Lane::of_beliefs(videos, coverage, policy.belief().as_ref(), seen));
                desk.show(exhibit);
            });
        };
        let expedition = Expedition {
            fleet,
            sources: &scope.sources,
            window: scope.window,
            question,
            strategy: &desk.strategy,
            scorer,
            store: &desk.store,
            journal: None,
            onlooker: &draw,
            deadline: run.budget.deadline(),
            halt: run.halt.child_token(),
            impatience: run.impatience.child_token(),
        };
        let findings = expedition.run(None::<fn(&[&Video]) -> _>).await?;
        let stopped = if run.halt.is_cancelled() { Stopped::Interrupted } else { findings.stopped() };
        ensure!(
            stopped != Stopped::Interrupted || !findings.videos.is_empty(),
            "it was stopped before it could begin"
        );
        // It fails if nothing was seen.
        Report::new(question, &desk.strategy, fleet, &findings, stopped)?;
        Ok(Self::Search { fleet: fleet.clone(), findings: findings.into(), stopped })
    }

    pub fn videos(&self) -> &[Video] {
        match self {
            Self::Search { findings, .. } => &findings.videos,
            Self::Ranking(shots) => &shots.ranking.videos,
        }
    }

    pub fn learn(&mut self, lesson: &Lesson, seen: Vec<Seen>) {
        match self {
            Self::Search { findings, .. } => {
                findings.policies().for_each(|(policy, videos)| lesson.tell(policy, videos));
                findings.seen = seen;
            }
            Self::Ranking(shots) => shots.seen = seen,
        }
    }

    /// `spent` is by all runs of the inquiry.
    pub fn report(&self, desk: &Desk, question: &Question, spent: Cost) -> anyhow::Result<Report> {
        let Self::Search { fleet, findings, stopped } = self else {
            bail!("a ranking has no ranges to export")
        };
        let mut report = Report::new(question, &desk.strategy, fleet, findings, *stopped)?;
        report.count_earlier(Cost {
            frames: spent.frames.saturating_sub(report.spent.frames),
            bytes: spent.bytes.saturating_sub(report.spent.bytes),
        });
        Ok(report)
    }

    pub async fn exhibit(&self, desk: &Desk, question: &Question, spent: Cost) -> anyhow::Result<Exhibit> {
        match self {
            Self::Search { findings, .. } => {
                Exhibit::of_search(&self.report(desk, question, spent)?, findings, &desk.store).await
            }
            Self::Ranking(shots) => shots.exhibit(question, spent, &desk.store).await,
        }
    }
}
