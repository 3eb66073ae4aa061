//! The change track: one pass over all footage, which keeps where and how much the picture changed.
//!
//! `scene` and `blobs` find what differs in one picture, and `watcher` follows that through time.
//! `cuts` finds where takes end, and `shots` divides a video by both.
//! `agenda` says what to do next, `worker` does it at a `bench`, and `archive` keeps the result.

mod agenda;
mod archive;
mod bench;
mod blobs;
mod cuts;
mod scene;
mod shots;
mod watcher;
mod worker;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use framesift_proto::track::uncovered;
use framesift_proto::{Millis, Problem, ProblemKind, Shots, Track, VideoId};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::catalogue::{Catalogue, Video};
use crate::quarantine::Quarantine;
use archive::{Archive, Key};
use worker::Worker;

/// About six pictures a second are compared.
const SPACING: Millis = Millis(150);
/// A request is held no longer than this, which is less than clients and proxies wait.
pub const LONGEST_HOLD: Duration = Duration::from_secs(40);
/// How soon a window will be done is judged after this long.
const TRIAL: Duration = Duration::from_secs(4);
const MAX_WANTED: usize = 64;

/// Which footage gets a change track.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Tracking {
    /// All of it, in the background
    All,
    /// The same from keyframes alone, for a weak machine. What passes between two is missed
    Keyframes,
    /// Only what a search asks for
    OnRequest,
    /// None: searches go blind
    Off,
}

#[derive(PartialEq, Eq)]
pub enum Readiness {
    /// It is done, or too far from done to wait for.
    AsItIs,
    Soon,
}

type Wanted = (VideoId, Range<Millis>);

pub struct Tracks {
    tracking: Tracking,
    archive: Archive,
    wanted: mpsc::Sender<Wanted>,
    /// How much footage the worker has gone through.
    progress: watch::Receiver<Millis>,
}

impl Tracks {
    pub async fn start(
        path: &Path,
        tracking: Tracking,
        catalogue: Catalogue,
        quarantine: Arc<Quarantine>,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let archive = Archive::open(path).await?;
        let ((wanted, wants), (report, progress)) = (mpsc::channel(MAX_WANTED), watch::channel(Millis(0)));
        if tracking != Tracking::Off {
            let worker = Worker::new(tracking, archive.clone(), catalogue, quarantine, stop.clone());
            tokio::spawn(stop.run_until_cancelled_owned(worker.run(wants, report)));
        }
        Ok(Self { tracking, archive, wanted, progress })
    }

    /// Has `window` done before anything else, and waits for it unless that would outlast `patience`.
    pub async fn make(
        &self,
        video: &Video,
        window: &Range<Millis>,
        patience: Duration,
    ) -> Result<Readiness, Problem> {
        let (started, mut progress, key) =
            (Instant::now(), self.progress.clone(), Key::of(video, self.tracking));
        let to_do = async || {
            let gaps = uncovered(window, self.archive.covered(&key).await.map_err(failure)?);
            Ok::<f64, Problem>(gaps.iter().map(|gap| (gap.end - gap.start).seconds().0).sum())
        };
        let done_before = *progress.borrow_and_update();
        if to_do().await? == 0.0 || self.wanted.send((video.info.id.clone(), window.clone())).await.is_err() {
            return Ok(Readiness::AsItIs);
        }
        loop {
            let wake = started + patience.min(LONGEST_HOLD).min(started.elapsed() + TRIAL);
            let has_stopped = matches!(timeout_at(wake, progress.changed()).await, Ok(Err(_)));
            let (left, waited) = (to_do().await?, started.elapsed());
            let speed = (*progress.borrow() - done_before).seconds().0 / waited.as_secs_f64();
            let is_hopeless = left > speed * patience.saturating_sub(waited).as_secs_f64();
            if left == 0.0 || has_stopped || waited >= patience || (waited >= TRIAL && is_hopeless) {
                return Ok(Readiness::AsItIs);
            }
            if waited >= LONGEST_HOLD {
                return Ok(Readiness::Soon);
            }
        }
    }

    pub async fn shots(&self, video: &Video, window: &Range<Millis>) -> Result<Shots, Problem> {
        // In this order, so that all that counts as tracked has its cuts.
        let track = self.read(video, window).await?;
        let cuts = self.archive.cuts(&Key::of(video, self.tracking), window).await.map_err(failure)?;
        Ok(shots::shots(window, &cuts, track, video.gaps(window)))
    }

    pub async fn read(&self, video: &Video, window: &Range<Millis>) -> Result<Track, Problem> {
        let track =
            self.archive.read(&Key::of(video, self.tracking), video, window).await.map_err(failure)?;
        let pictures = match self.tracking {
            Tracking::Keyframes => video.timeline.keyframes.iter().map(|stride| stride.count).sum(),
            _ => video.info.frames.0,
        };
        let apart = (1e3 * video.timeline.recorded().0 / pictures.max(1) as f64).max(1e-3);
        Ok(Track { interval_ms: Millis(((SPACING.0 as f64 / apart).ceil() * apart) as i64), ..track })
    }
}

fn failure(error: anyhow::Error) -> Problem {
    ProblemKind::Internal.because(format!("the change track failed: {error}"))
}
