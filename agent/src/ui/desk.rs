//! What the page works with: the sources, one inquiry at a time, and what is shown of it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, anyhow};
use framesift_proto::{Cost, VideoInfo};
use framesift_vision::{Backend, Network};
use serde_json::{Value, json};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard, OnceCell};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::ask::{Place, Scope};
use super::clips::Clips;
use super::errands;
use super::inquiry::Inquiry;
use super::tab::Tab;
use crate::budget::{Budget, raised};
use crate::concept::Concept;
use crate::fleet::Fleet;
use crate::ranking::Ranker;
use crate::report::Exhibit;
use crate::scorer::Question;
use crate::sources::Sources;
use crate::store::Store;
use crate::strategy::Strategy;

pub struct Desk {
    pub(super) sources: Sources,
    pub(super) strategy: Strategy,
    pub(super) features: Network,
    pub(super) backend: Backend,
    pub(super) store: Store,
    pub(super) ranker: OnceCell<Ranker>,
    pub(super) tab: Tab,
    /// Every video that a listing or a search has shown.
    videos: RefCell<HashMap<Place, VideoInfo>>,
    pub(super) is_listed: Cell<bool>,
    /// A search holds it while it runs.
    inquiry: Mutex<Option<Inquiry>>,
    run: RefCell<Rc<Run>>,
    pub(super) exhibit: RefCell<Exhibit>,
    /// Counts the changes to that.
    version: Cell<u64>,
    /// Counts the questions that have been asked.
    pub(super) inquiries: Cell<u64>,
    pub(super) clips: Clips,
}

/// The spending of one budget.
#[derive(Default)]
pub struct Run {
    pub budget: Budget,
    pub halt: CancellationToken,
    pub impatience: CancellationToken,
    /// Once the network is at hand and the spending has begun.
    pub spending: RefCell<Option<(Rc<Fleet>, Instant)>>,
    /// What the inquiry had spent before.
    pub earlier: Cell<Cost>,
    is_going: Cell<bool>,
    ended: Cell<Option<Instant>>,
    failure: RefCell<Option<String>>,
}

impl Run {
    /// With what was spent before.
    pub fn spent(&self) -> Cost {
        self.earlier.get()
            + self.spending.borrow().as_ref().map(|(fleet, _)| fleet.spent()).unwrap_or_default()
    }
}

impl Desk {
    /// Spends nothing.
    pub async fn open(
        sources: Sources,
        strategy: Strategy,
        features: Network,
        backend: Backend,
    ) -> anyhow::Result<Self> {
        let home = crate::home::folder()?;
        Ok(Self {
            tab: Tab::new(sources.open(None).await?.0),
            store: Store::open(&home).await?,
            clips: Clips::new(home.join("clips")),
            sources,
            strategy,
            features,
            backend,
            ranker: OnceCell::new(),
            videos: RefCell::default(),
            is_listed: Cell::default(),
            inquiry: Mutex::default(),
            run: RefCell::default(),
            exhibit: RefCell::default(),
            version: Cell::default(),
            inquiries: Cell::default(),
        })
    }

    pub(super) fn setup(&self) -> anyhow::Result<Value> {
        let camera = |(place, video): (&Place, &VideoInfo)| {
            json!({
                "source": place.source, "id": place.id, "name": video.name, "extent": video.extent(),
                "has_clock": video.start_time.is_some(), "aspect": f64::from(video.width) / f64::from(video.height),
            })
        };
        let videos = self.videos.borrow();
        let mut cameras = Vec::from_iter(&*videos);
        cameras.sort_by_key(|(place, video)| (&place.source, &video.name));
        Ok(json!({
            "sources": self.tab.sources(),
            "cameras": Vec::from_iter(cameras.into_iter().map(camera)),
            "is_listed": self.is_listed.get(),
            "concepts": Concept::names()?,
            "prices": errands::prices(self),
        }))
    }

    pub(super) fn status(&self) -> Value {
        let run = self.run.borrow();
        let meter = run.spending.borrow().as_ref().map(|(fleet, since)| {
            let (limit, elapsed) = (
                raised(fleet.limit(), run.earlier.get()),
                run.ended.get().unwrap_or_else(Instant::now) - *since,
            );
            let seconds = if let Budget::Time(time) = run.budget { Some([elapsed, time]) } else { None };
            let seconds = seconds.map(|times| times.map(|time| time.as_secs_f64()));
            json!({ "spent": run.spent(), "limit": limit, "seconds": seconds })
        });
        let errands = self.tab.errands();
        let search = run.spending.borrow().clone().filter(|_| run.is_going.get()).map(|(fleet, _)| fleet);
        let sites = errands.iter().chain(&search).flat_map(|fleet| &fleet.sites);
        let silent: Vec<_> = sites.filter_map(|site| Some(site.unreached(site.link.trouble()?))).collect();
        json!({
            "is_going": run.is_going.get(), "is_halted": run.halt.is_cancelled(), "failure": run.failure, "meter": meter,
            "is_busy": !errands.is_empty(), "tab": self.tab.by_purpose(), "clip_bytes": self.clips.arrived(),
            "version": self.version.get(), "silent": silent,
        })
    }

    /// A new inquiry, or else more of the last. It takes the place of a search that is running.
    pub(super) fn start(self: Rc<Self>, new: Option<(Question, Scope)>, budget: Budget) {
        let run = Rc::new(Run { budget, is_going: Cell::new(true), ..Run::default() });
        let before = self.run.replace(run.clone());
        if before.is_going.get() {
            before.halt.cancel();
        }
        tokio::task::spawn_local(async move {
            let mut inquiry = self.inquiry.lock().await;
            let outcome = match (new, inquiry.as_mut()) {
                (Some((question, scope)), _) => self.replace(&mut inquiry, question, scope, &run).await,
                (None, Some(inquiry)) => inquiry.carry_on(&self, &run).await,
                (None, None) => Err(anyhow!("there is no search to carry on")),
            };
            let outcome = match inquiry.as_mut() {
                Some(inquiry) => inquiry.show_after(&self, outcome).await,
                None => outcome,
            };
            run.failure.replace(outcome.err().map(|error| format!("{error:#}")));
            run.ended.set(Some(Instant::now()));
            run.is_going.set(false);
        });
    }

    /// If the new one fails, the last one stays, with its verdicts.
    async fn replace(
        &self,
        last: &mut Option<Inquiry>,
        question: Question,
        scope: Scope,
        run: &Run,
    ) -> anyhow::Result<()> {
        let failed = format!("the search for \"{}\" failed", question.name());
        self.trim().await;
        *last = Some(Inquiry::begin(self, question, scope, run).await.context(failed)?);
        Ok(())
    }

    /// Asked twice, it does not wait for the servers' ledgers.
    pub(super) fn stop(&self) {
        let run = self.run.borrow();
        if run.halt.is_cancelled() { run.impatience.cancel() } else { run.halt.cancel() }
    }

    /// The inquiry, after stopping its search.
    pub(super) async fn paused(&self) -> anyhow::Result<MappedMutexGuard<'_, Inquiry>> {
        if self.run.borrow().is_going.get() {
            self.run.borrow().halt.cancel();
        }
        MutexGuard::try_map(self.inquiry.lock().await, Option::as_mut)
            .map_err(|_| anyhow!("there is no result yet"))
    }

    /// The inquiry, unless it is being searched.
    pub(super) async fn at_rest(&self) -> Option<MappedMutexGuard<'_, Inquiry>> {
        if self.run.borrow().is_going.get() { None } else { self.paused().await.ok() }
    }

    pub(super) fn show(&self, exhibit: Exhibit) {
        self.exhibit.replace(exhibit);
        self.version.update(|version| version + 1);
    }

    pub(super) fn remember(&self, source: &str, video: &VideoInfo) {
        self.videos
            .borrow_mut()
            .insert(Place { source: source.to_owned(), id: video.id.clone() }, video.clone());
    }

    pub(super) fn video(&self, place: &Place) -> anyhow::Result<VideoInfo> {
        self.videos.borrow().get(place).cloned().ok_or_else(|| anyhow!("there is no such video"))
    }

    /// Only between inquiries, so that no picture goes from under one.
    pub(super) async fn trim(&self) {
        self.store.trim().await.unwrap_or_else(|error| tracing::warn!("{error}"));
    }
}
