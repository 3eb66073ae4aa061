//! Goes through footage a second at a time: first what a search is waiting for, and then the rest.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use framesift_proto::track::uncovered;
use framesift_proto::{Millis, Track};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::archive::{Archive, Key, Stretch};
use super::bench::Bench;
use super::{MAX_WANTED, SPACING, Tracking, Wanted, agenda};
use crate::catalogue::{Catalogue, Video};
use crate::decode::Pass;
use crate::quarantine::Quarantine;

/// After this much work the result is saved, and what to do is chosen anew.
const ROUND: Duration = Duration::from_secs(1);
/// A video that has failed, as on a full disk, is left alone for this long.
const REST: Duration = Duration::from_secs(5);
/// After this many, what cannot be read counts as damaged, so that the footage after it gets its turn.
const MOST_FAILURES: u32 = 12;
const LOWEST_PRIORITY: libc::c_int = 19;

pub struct Worker {
    tracking: Tracking,
    archive: Archive,
    catalogue: Catalogue,
    quarantine: Arc<Quarantine>,
    stop: CancellationToken,
    /// The latest is last.
    wanted: Vec<Wanted>,
    covered: HashMap<Key, Vec<Range<Millis>>>,
    /// When a video last failed, and how often it has in a row.
    failures: HashMap<Key, (Instant, u32)>,
    /// Kept between rounds, so that the decoder reads on.
    bench: Option<Bench>,
}

struct Job {
    video: Arc<Video>,
    part: Range<Millis>,
    is_wanted: bool,
}

impl Worker {
    pub fn new(
        tracking: Tracking,
        archive: Archive,
        catalogue: Catalogue,
        quarantine: Arc<Quarantine>,
        stop: CancellationToken,
    ) -> Self {
        let (wanted, covered, failures) = Default::default();
        Self { tracking, archive, catalogue, quarantine, stop, wanted, covered, failures, bench: None }
    }

    pub async fn run(mut self, mut wants: mpsc::Receiver<Wanted>, progress: watch::Sender<Millis>) {
        self.catalogue.first_scan().await;
        if let Ok(snapshot) = self.catalogue.current().await {
            let keys: Vec<_> =
                snapshot.by_name.values().flatten().map(|video| Key::of(video, self.tracking)).collect();
            self.archive
                .expire_others(&keys)
                .await
                .unwrap_or_else(|error| tracing::warn!("old change tracks stay: {error}"));
        }
        loop {
            self.wanted.extend(std::iter::from_fn(|| wants.try_recv().ok()));
            self.wanted.drain(..self.wanted.len().saturating_sub(MAX_WANTED));

            let job = self
                .next_job()
                .await
                .inspect_err(|error| tracing::warn!("the change track is held up: {error}"));
            let Ok(Some(job)) = job else {
                self.bench = None;
                tokio::select! {
                    Some(want) = wants.recv() => self.wanted.push(want),
                    () = self.catalogue.next_scan() => {}
                }
                continue;
            };
            let key = Key::of(&job.video, self.tracking);
            let failures = self.failures.remove(&key).map_or(0, |(_, count)| count);
            let done =
                self.round(&job, key.clone(), failures >= MOST_FAILURES).await.unwrap_or_else(|error| {
                    tracing::warn!("the change track of {:?} is held up: {error}", job.video.info.name);
                    self.failures.insert(key.clone(), (Instant::now(), failures + 1));
                    Millis(0)
                });
            self.covered.remove(&key);
            progress.send_modify(|total| *total = *total + done);
        }
    }

    fn is_resting(&self, key: &Key) -> bool {
        self.failures.get(key).is_some_and(|(at, _)| at.elapsed() < REST)
    }

    async fn next_job(&mut self) -> anyhow::Result<Option<Job>> {
        for at in (0..self.wanted.len()).rev() {
            let (id, window) = &self.wanted[at];
            if let Ok(video) = self.catalogue.video(id).await {
                let (key, extent) = (Key::of(&video, self.tracking), video.info.extent());
                if self.is_resting(&key) {
                    continue;
                }
                let window = window.start.max(extent.start)..window.end.min(extent.end);
                if let Some(part) = uncovered(&window, self.archive.covered(&key).await?).into_iter().next() {
                    return Ok(Some(Job { video, part, is_wanted: true }));
                }
            }
            self.wanted.remove(at);
        }
        if self.tracking == Tracking::OnRequest {
            return Ok(None);
        }

        let (snapshot, mut known) = (self.catalogue.current().await?, std::mem::take(&mut self.covered));
        let mut newest: Option<Job> = None;
        // Each new JPEG makes its folder another version, whose track would start again.
        for video in snapshot.by_name.values().flatten().filter(|video| !video.is_stills()) {
            let key = Key::of(video, self.tracking);
            let covered = match known.remove(&key) {
                Some(covered) => covered,
                None => self.archive.covered(&key).await?,
            };
            let is_under_way = self.bench.as_ref().is_some_and(|bench| bench.stretch.key == key);
            let part = agenda::next(
                &video.info.extent(),
                &covered,
                video.info.start_time.is_some() && !is_under_way,
            )
            .filter(|_| !self.is_resting(&key));
            if let Some(part) = part.filter(|part| newest.as_ref().is_none_or(|job| job.part.end < part.end))
            {
                newest = Some(Job { video: video.clone(), part, is_wanted: false });
            }
            self.covered.insert(key, covered);
        }
        Ok(newest)
    }

    /// Returns how much it went through.
    async fn round(
        &mut self,
        Job { video, part, is_wanted }: &Job,
        key: Key,
        mut gives_up: bool,
    ) -> anyhow::Result<Millis> {
        // What was remembered may be behind what another process has done.
        let gaps = uncovered(part, self.archive.covered(&key).await?);
        let Some(part) = gaps.first() else { return Ok(Millis(0)) };
        let goes_on = |bench: &Bench| bench.stretch.key == key && bench.stretch.covers.end == part.start;
        let mut bench = match self.bench.take().filter(goes_on) {
            Some(bench) => bench,
            None => self.new_bench(video, key, part.start).await?,
        };

        let (until, mut outcome) = (Instant::now() + ROUND, Ok(()));
        while outcome.is_ok() && bench.stretch.covers.end < part.end && Instant::now() < until {
            let Stretch { covers, watcher, .. } = &bench.stretch;
            let from =
                watcher.as_ref().map_or(covers.end, |watcher| covers.end.max(watcher.latest() + SPACING));
            let mut samples =
                video.samples(&self.catalogue.index, from, SPACING, bench.keyframes_only).await?;
            samples.retain(|sample| sample.at < part.end);
            if samples.is_empty() {
                bench.stretch.covers.end = part.end;
            } else {
                let gives_up = std::mem::take(&mut gives_up);
                let work = move || {
                    let outcome = bench.go_through(&samples, until, gives_up);
                    (bench, outcome)
                };
                (bench, outcome) = on_a_thread(*is_wanted, work).await?;
            }
        }
        let (mut changes, done) = (std::mem::take(&mut bench.changes), bench.stretch.covers.end - part.start);
        changes.untracked = video.gaps(&(part.start..bench.stretch.covers.end));
        if done.0 > 0
            && !self.stop.is_cancelled()
            && self
                .archive
                .save(&bench.stretch, part.start, &changes, &std::mem::take(&mut bench.cuts))
                .await?
        {
            self.bench = Some(bench);
        }
        Ok(outcome.map(|()| done)?)
    }

    async fn new_bench(&mut self, video: &Video, key: Key, from: Millis) -> anyhow::Result<Bench> {
        self.archive.forget_before(&key, video.info.extent().start).await?;
        Ok(Bench {
            stretch: self.archive.stretch_until(key, from).await?,
            pass: Pass::default(),
            changes: Track::default(),
            cuts: Vec::new(),
            quarantine: self.quarantine.clone(),
            stop: self.stop.clone(),
            keyframes_only: self.tracking == Tracking::Keyframes,
        })
    }
}

/// A thread of its own, since one that has lowered its priority may not raise it again.
async fn on_a_thread<T: Send + 'static>(
    is_urgent: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> anyhow::Result<T> {
    let (report, done) = oneshot::channel();
    std::thread::Builder::new().name("change track".to_owned()).spawn(move || {
        if !is_urgent {
            // SAFETY: it takes plain numbers. On Linux it is about the calling thread alone.
            unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, LOWEST_PRIORITY) };
        }
        report.send(work()).ok();
    })?;
    Ok(done.await?)
}
