//! A search or a ranking, run for the page, and what came of it.

use std::rc::Rc;

use anyhow::ensure;
use framesift_proto::Cost;
use tokio::time::Instant;

use super::ask::Scope;
use super::desk::{Desk, Run};
use super::shots::Shots;
use super::tab::Purpose;
use crate::budget::raised;
use crate::buyer::Seen;
use crate::expedition::{Expedition, Findings, Standing};
use crate::fleet::Fleet;
use crate::footage::Video;
use crate::report::{Exhibit, Format, Lane, Rationed, Report};
use crate::scorer::{Loading, Question};
use crate::search::Stopped;
use crate::teaching::Lesson;

pub const STOPPED_EARLY: &str = "it was stopped before it could begin";

pub enum Outcome {
    Search(Box<Search>),
    Ranking(Box<Shots>),
}

pub struct Search {
    fleet: Rc<Fleet>,
    findings: Findings,
    stopped: Stopped,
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
        // What was cut short takes that for a deadline.
        ensure!(outcome.is_ok() || !run.halt.is_cancelled(), STOPPED_EARLY);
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
            onlooker: &draw,
            deadline: run.budget.deadline(),
            halt: run.halt.child_token(),
            impatience: run.impatience.child_token(),
        };
        let findings = expedition.run(None::<fn(&[&Video]) -> _>).await?;
        let stopped = if run.halt.is_cancelled() { Stopped::Interrupted } else { findings.stopped() };
        let search = Search { fleet: fleet.clone(), findings, stopped };
        search.report(desk, question, run.spent())?;
        Ok(Self::Search(search.into()))
    }

    pub fn videos(&self) -> &[Video] {
        match self {
            Self::Search(search) => &search.findings.videos,
            Self::Ranking(shots) => &shots.ranking.videos,
        }
    }

    /// Here and below, `spent` is by all runs of the inquiry.
    pub fn learn(&mut self, lesson: &Lesson, seen: Vec<Seen>, spent: Cost) {
        match self {
            Self::Search(search) => {
                search.findings.policies().for_each(|(policy, videos)| lesson.tell(policy, videos));
                search.findings.seen = seen;
            }
            Self::Ranking(shots) => shots.learn(seen, spent),
        }
    }

    pub fn render(
        &self,
        desk: &Desk,
        question: &Question,
        spent: Cost,
        format: Format,
    ) -> anyhow::Result<String> {
        match self {
            Self::Search(search) => search.report(desk, question, spent)?.render(format),
            Self::Ranking(shots) => shots.render(question, format),
        }
    }

    pub async fn exhibit(&self, desk: &Desk, question: &Question, spent: Cost) -> anyhow::Result<Exhibit> {
        match self {
            Self::Search(search) => {
                Exhibit::of_search(&search.report(desk, question, spent)?, &search.findings, &desk.store)
                    .await
            }
            Self::Ranking(shots) => shots.exhibit(question, &desk.store).await,
        }
    }
}

impl Search {
    /// It is an error if nothing was seen.
    fn report(&self, desk: &Desk, question: &Question, spent: Cost) -> anyhow::Result<Report> {
        let mut report = Report::new(question, &desk.strategy, &self.fleet, &self.findings, self.stopped)?;
        report.limit = raised(report.limit, report.spent.raise_to(spent));
        Ok(report)
    }
}
