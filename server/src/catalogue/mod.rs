//! What footage there is. A task keeps the list up to date.

mod assemble;
mod index;
mod naming;
mod placing;
mod scan;
mod stills;
mod video;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use framesift_proto::{Problem, ProblemKind, VideoId};
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use index::Index;
use naming::Naming;
use scan::Scanner;
pub use stills::Still;
pub use video::{Address, Frame, Negative, Sample, Video};

use crate::quarantine::Quarantine;
use crate::storage::{Source, Storage, paths};

/// Unasked, scans take at most about a fiftieth of one core, and come no closer than this.
const SCAN_INTERVAL: Duration = Duration::from_secs(5);
const SCAN_DUTY: u32 = 50;
/// Listing a bucket is paid for, so it is scanned only when asked: by a listing, or by any request after this long.
const BUCKET_STALE: Duration = Duration::from_secs(300);
/// A request waits this long for the first scan. Refusing at once would only make it pay to ask again.
const FIRST_SCAN_PATIENCE: Duration = Duration::from_secs(40);
/// A listing waits this long for a fresh scan of a folder, and then makes do with the last, which is recent.
const RESCAN_PATIENCE: Duration = Duration::from_secs(3);
/// A request for what is not listed has the footage scanned again, unless the last scan is younger than this.
const JUST_SCANNED: Duration = Duration::from_secs(1);

/// How footage is to be read. The agent takes these too, for local paths.
#[derive(Clone, Debug, clap::Args)]
pub struct Layout {
    /// Frames a second, for folders of JPEGs
    #[arg(long, value_name = "FPS", default_value_t = 25.0)]
    image_rate: f64,
    /// How a recorder's paths end, as in "{camera}/%Y%m%d/%H%M%S.*", or "none" to join no files
    /// [default: Frigate's layout, and a date and time in a file's name]
    #[arg(long)]
    pattern: Option<String>,
    /// The zone of the times in those paths, as in Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
}

/// A video, or why it cannot be served.
pub type Entry = Result<Arc<Video>, String>;

/// The footage as one scan found it.
pub struct Snapshot {
    pub by_name: BTreeMap<String, Entry>,
    /// Files of subtitles.
    pub sidecars: Vec<Source>,
    by_id: HashMap<VideoId, Arc<Video>>,
    started: Instant,
    ended: Instant,
}

#[derive(Default)]
struct Published {
    snapshot: Option<Arc<Snapshot>>,
    /// If the last scan failed: when, and why.
    failure: Option<(Instant, Problem)>,
}

/// A folder, file or bucket that exists, and a way to read it that makes sense.
pub struct Footage {
    pub(crate) storage: Storage,
    root: PathBuf,
    layout: Layout,
}

impl Footage {
    pub async fn open(path: &Path, layout: Layout) -> anyhow::Result<Self> {
        ensure!(
            (1e-6..=1e4).contains(&layout.image_rate),
            "an image rate of {} is not between 0.000001 and 10000",
            layout.image_rate
        );
        let (storage, root) = Storage::open(path).await?;
        let footage = Self { storage, root, layout };
        footage.naming().map(|_| footage)
    }

    fn naming(&self) -> anyhow::Result<Naming> {
        Naming::new(self.layout.pattern.as_deref(), self.layout.time_zone.as_deref())
    }
}

#[derive(Clone)]
pub struct Catalogue {
    pub index: Index,
    latest: watch::Receiver<Published>,
    rescan: Arc<Notify>,
    is_bucket: bool,
}

impl Catalogue {
    pub fn watch(
        footage: Footage,
        index: Index,
        quarantine: Arc<Quarantine>,
        stop: CancellationToken,
    ) -> Self {
        let ((publish, latest), is_bucket) =
            (watch::channel(Published::default()), footage.storage.is_bucket());
        let catalogue = Self { index: index.clone(), latest, rescan: Arc::default(), is_bucket };
        let rescan = catalogue.rescan.clone();
        let watching = stop.clone().run_until_cancelled_owned(async move {
            // After a failure, such as a full disk, it starts again from what the index holds.
            loop {
                let scanning = async {
                    let scanner = Scanner::new(
                        (&footage.storage, &footage.root),
                        footage.naming()?,
                        index.clone(),
                        quarantine.clone(),
                        stop.clone(),
                    )
                    .await?;
                    keep_scanning(scanner, footage.layout.image_rate, &publish, &rescan).await
                };
                let Err(error) = scanning.await;
                let problem =
                    ProblemKind::Unavailable.because(format!("the scan of the footage failed: {error}"));
                tracing::error!("{problem}");
                publish.send_modify(|published| published.failure = Some((Instant::now(), problem)));
                if publish.borrow().snapshot.is_some() {
                    next_turn(&footage.storage, SCAN_INTERVAL, &rescan).await;
                } else {
                    tokio::time::sleep(SCAN_INTERVAL).await;
                }
            }
        });
        tokio::spawn(watching);
        catalogue
    }

    pub fn is_ready(&self) -> bool {
        self.latest.borrow().snapshot.is_some()
    }

    pub async fn first_scan(&self) {
        self.latest
            .clone()
            .wait_for(|latest| latest.snapshot.is_some() || latest.failure.is_some())
            .await
            .ok();
    }

    /// Waits for a scan that this handle has not been told of.
    pub async fn next_scan(&mut self) {
        if self.latest.changed().await.is_err() {
            std::future::pending().await
        }
    }

    pub async fn current(&self) -> Result<Arc<Snapshot>, Problem> {
        if !self.is_ready() {
            timeout(FIRST_SCAN_PATIENCE, self.first_scan()).await.ok();
        }
        let Published { snapshot, failure } = &*self.latest.borrow();
        snapshot.clone().ok_or_else(|| failure.clone().map_or_else(still_indexing, |(_, problem)| problem))
    }

    /// As the footage is now, or was a moment ago. An old list would hide new footage, so it is an error instead.
    pub async fn fresh(&self) -> Result<Arc<Snapshot>, Problem> {
        let asked = Instant::now();
        self.current().await?;
        self.rescan.notify_one();
        let is_answered = |latest: &Published| {
            latest.snapshot.as_ref().is_some_and(|snapshot| snapshot.started >= asked)
                || latest.failure.as_ref().is_some_and(|(at, _)| *at >= asked)
        };
        let patience = if self.is_bucket {
            FIRST_SCAN_PATIENCE.saturating_sub(asked.elapsed())
        } else {
            RESCAN_PATIENCE
        };
        timeout(patience, self.latest.clone().wait_for(is_answered)).await.map(drop).ok();
        let (snapshot, failure) = (self.current().await?, self.latest.borrow().failure.clone());
        match failure {
            Some((_, problem)) => Err(problem),
            // Where a scan takes longer than a request may, the one that an earlier try set off will do.
            None if self.is_bucket && snapshot.ended + FIRST_SCAN_PATIENCE < asked => Err(still_indexing()),
            None => Ok(snapshot),
        }
    }

    pub async fn video(&self, id: &VideoId) -> Result<Arc<Video>, Problem> {
        self.video_as_expected(id, |_| true).await
    }

    /// Another replica may have listed more than this one has seen, so what is not as expected is looked for again.
    pub async fn video_as_expected(
        &self,
        id: &VideoId,
        is_expected: impl Fn(&Video) -> bool,
    ) -> Result<Arc<Video>, Problem> {
        let mut snapshot = self.current().await?;
        let age = snapshot.ended.elapsed();
        if age > JUST_SCANNED && !snapshot.by_id.get(id).is_some_and(|video| is_expected(video)) {
            snapshot = self.fresh().await?;
        } else if age > BUCKET_STALE {
            self.rescan.notify_one();
        }
        let video = snapshot.by_id.get(id).cloned();
        video
            .ok_or_else(|| ProblemKind::NotFound.because(format!("there is no video with the id {:?}", id.0)))
    }
}

fn still_indexing() -> Problem {
    ProblemKind::Unavailable.because("the footage is still being indexed")
}

async fn keep_scanning(
    mut scanner: Scanner,
    image_rate: f64,
    publish: &watch::Sender<Published>,
    rescan: &Notify,
) -> anyhow::Result<std::convert::Infallible> {
    let (mut of_files, mut sidecars) = (None, Vec::new());
    loop {
        let started = Instant::now();
        let scan;
        (scanner, scan) = scanner.scan(of_files.is_none()).await?;
        if scan.files_changed {
            of_files = Some(assemble::assemble(&mut scanner).await?);
            let files = scanner.known.values().map(|known| &known.file.source);
            sidecars = files
                .filter(|file| paths::has_extension(&file.path, &["srt", "vtt", "ass", "ssa"]))
                .cloned()
                .collect();
        }
        let (root, mut by_name) = (scanner.root.clone(), of_files.clone().unwrap_or_default());
        by_name.extend(scan.unreadable.into_iter().map(|(name, reason)| (name, Err(reason))));
        let by_name = tokio::task::spawn_blocking(move || {
            for (path, stills) in stills::sequences(scan.stills) {
                // A camera and its snapshots may share a folder.
                let name = paths::name(&root, &path);
                let name = if by_name.contains_key(&name) { name + "/*.jpg" } else { name };
                by_name.insert(name.clone(), Video::of_stills(name, stills, image_rate).map(Arc::new));
            }
            by_name
        })
        .await?;
        let by_id = by_name.values().flatten().map(|video| (video.info.id.clone(), video.clone())).collect();
        let snapshot =
            Snapshot { by_name, sidecars: sidecars.clone(), by_id, started, ended: Instant::now() };
        publish.send_replace(Published { snapshot: Some(Arc::new(snapshot)), failure: None });
        next_turn(&scanner.storage, SCAN_INTERVAL.max(scan.took * SCAN_DUTY), rescan).await;
    }
}

async fn next_turn(storage: &Storage, unasked: Duration, rescan: &Notify) {
    timeout(if storage.is_bucket() { Duration::MAX } else { unasked }, rescan.notified()).await.ok();
}
