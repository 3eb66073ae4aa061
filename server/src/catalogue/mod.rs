//! What footage there is. A thread keeps the list up to date.

mod scan;
mod stills;
mod video;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::Context;
use framesift_proto::{Problem, ProblemKind, VideoId};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use video::{Decoders, Video};

/// Scans take at most about a fiftieth of one core, and come no closer than this.
const SCAN_INTERVAL: Duration = Duration::from_secs(5);
const SCAN_DUTY: u32 = 50;
/// A request waits this long for the first scan. Refusing at once would only make it pay to ask again.
const FIRST_SCAN_PATIENCE: Duration = Duration::from_secs(40);
/// A listing waits this long for a fresh scan, and then makes do with the last.
const RESCAN_PATIENCE: Duration = Duration::from_secs(3);

/// Where the footage is, and how to read it.
#[derive(Clone, Debug, clap::Args)]
pub struct Footage {
    /// A folder of videos, of folders of numbered JPEGs, or of both; or one video
    #[arg(value_name = "FOLDER")]
    pub root: PathBuf,
    /// Frames a second, for folders of JPEGs
    #[arg(long, value_name = "FPS", default_value_t = Self::DEFAULT_IMAGE_RATE)]
    pub image_rate: f64,
}

impl Footage {
    /// As in ffmpeg.
    pub const DEFAULT_IMAGE_RATE: f64 = 25.0;

    pub(crate) fn checked(self) -> anyhow::Result<Self> {
        anyhow::ensure!(
            (1e-6..=1e4).contains(&self.image_rate),
            "an image rate of {} is not between 0.000001 and 10000",
            self.image_rate
        );
        let root = self.root.canonicalize().and_then(|root| std::fs::File::open(&root).map(|_| root));
        Ok(Self { root: root.with_context(|| format!("cannot read {}", self.root.display()))?, ..self })
    }
}

/// A video, or why it cannot be served.
pub type Entry = Result<Arc<Video>, String>;

/// The footage as one scan found it.
pub struct Snapshot {
    pub by_name: BTreeMap<String, Entry>,
    by_id: HashMap<VideoId, Arc<Video>>,
    started: Instant,
}

#[derive(Clone)]
pub struct Catalogue {
    latest: watch::Receiver<Option<Arc<Snapshot>>>,
    rescan: SyncSender<()>,
}

impl Catalogue {
    pub fn watch(footage: Footage, stop: CancellationToken) -> Self {
        let (publish, latest) = watch::channel(None);
        let (rescan, asked) = sync_channel(1);
        std::thread::spawn(move || {
            let mut scanner = scan::Scanner::new(footage, stop.clone());
            while !stop.is_cancelled() {
                let started = Instant::now();
                let (by_name, walking) = scanner.scan();
                let by_id =
                    by_name.values().flatten().map(|video| (video.info.id.clone(), video.clone())).collect();
                publish.send_replace(Some(Arc::new(Snapshot { by_name, by_id, started })));
                if asked.recv_timeout(SCAN_INTERVAL.max(walking * SCAN_DUTY))
                    == Err(RecvTimeoutError::Disconnected)
                {
                    break;
                }
            }
        });
        Self { latest, rescan }
    }

    pub fn is_ready(&self) -> bool {
        self.latest.borrow().is_some()
    }

    pub async fn first_scan(&self) {
        self.latest.clone().wait_for(Option::is_some).await.ok();
    }

    pub async fn current(&self) -> Result<Arc<Snapshot>, Problem> {
        if !self.is_ready() {
            timeout(FIRST_SCAN_PATIENCE, self.first_scan()).await.ok();
        }
        self.latest
            .borrow()
            .clone()
            .ok_or_else(|| ProblemKind::Unavailable.because("the footage is still being indexed"))
    }

    /// As the footage is now, if that can be found out quickly.
    pub async fn fresh(&self) -> Result<Arc<Snapshot>, Problem> {
        let asked = Instant::now();
        self.current().await?;
        self.rescan.try_send(()).ok();
        let mut latest = self.latest.clone();
        let rescanned =
            latest.wait_for(|snapshot| snapshot.as_ref().is_some_and(|snapshot| snapshot.started >= asked));
        timeout(RESCAN_PATIENCE, rescanned).await.ok();
        self.current().await
    }

    pub async fn video(&self, id: &VideoId) -> Result<Arc<Video>, Problem> {
        let video = self.current().await?.by_id.get(id).cloned();
        video
            .ok_or_else(|| ProblemKind::NotFound.because(format!("there is no video with the id {:?}", id.0)))
    }
}
