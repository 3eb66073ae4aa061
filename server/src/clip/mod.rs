//! Makes clips in the background, and keeps them while they are being fetched.
//!
//! The same reel gives the same bytes, so a clip that was forgotten is made again and its download goes on.
//! Its file has no name, and is gone however the server ends.
#![cfg_attr(not(feature = "ffmpeg"), expect(dead_code, reason = "only a decoder reads a reel"))]

mod made;
mod reel;
mod room;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use framesift_proto::{ByteCount, Problem, ProblemKind, Version, VideoId};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

pub use made::{Clip, sha256};
#[cfg(feature = "ffmpeg")]
pub use reel::{BUFFER, SMALL_SOUND_BITS_A_SECOND};
pub use reel::{Commission, Contents, Cut, Reel, Stock, too_large};
use room::Room;

use crate::catalogue::Video;
use crate::frame_table::Deadline;
use crate::quarantine::Quarantine;

/// A request waits at most this long for its clip, and is then told to ask again.
const PATIENCE: Duration = Duration::from_secs(30);
/// Making stops if nobody has asked for this long.
const WANTED_FOR: Duration = Duration::from_secs(45);
const KEPT_FOR: Duration = Duration::from_secs(15 * 60);
const LONGEST_MAKING: Duration = Duration::from_secs(2 * 3600);
const MOST_UNMADE: usize = 8;

pub struct Clips {
    folder: PathBuf,
    quarantine: Arc<Quarantine>,
    jobs: Mutex<Vec<Arc<Job>>>,
    /// One for originals and one for small clips, which take far longer.
    turns: [Arc<Semaphore>; 2],
    stop: CancellationToken,
}

struct Job {
    video: VideoId,
    /// The reel's identity, and whether the clip is small.
    key: (Version, bool),
    outcome: watch::Sender<Option<Result<Arc<Clip>, Problem>>>,
    asked: Mutex<Instant>,
    stop: CancellationToken,
}

impl Job {
    fn clip(&self) -> Option<Arc<Clip>> {
        self.outcome.borrow().clone()?.ok()
    }

    fn asked(&self) -> MutexGuard<'_, Instant> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn is_unasked_for(&self, time: Duration) {
        loop {
            let until = *self.asked() + time;
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }
}

impl Clips {
    pub fn new(folder: PathBuf, quarantine: Arc<Quarantine>, stop: CancellationToken) -> Arc<Self> {
        let turns = [(); 2].map(|()| Arc::new(Semaphore::new(1)));
        Arc::new(Self { folder, quarantine, jobs: Mutex::default(), turns, stop })
    }

    /// It outlives its footage, which a recorder may delete in the middle of a download.
    pub fn kept(&self, video: &VideoId, sha256: &str) -> Option<Arc<Clip>> {
        self.jobs().iter().filter(|job| job.video == *video).find_map(|job| {
            job.clip().filter(|clip| clip.sha256 == sha256).inspect(|_| *job.asked() = Instant::now())
        })
    }

    /// `None` if it is not made yet.
    pub async fn get(
        self: &Arc<Self>,
        video: &Arc<Video>,
        reel: Reel,
        is_small: bool,
        patience: Option<Duration>,
    ) -> Result<Option<Arc<Clip>>, Problem> {
        let job = self.job(video, reel, is_small)?;
        *job.asked() = Instant::now();
        let mut outcome = job.outcome.subscribe();
        let waiting = async { outcome.wait_for(Option::is_some).await.map(drop) };
        job.stop.run_until_cancelled(timeout(patience.unwrap_or(PATIENCE).min(PATIENCE), waiting)).await;
        *job.asked() = Instant::now();
        // A failure is told once, since its cause may pass.
        job.outcome.borrow().clone().transpose().inspect_err(|_| self.forget(&job))
    }

    fn job(self: &Arc<Self>, video: &Arc<Video>, reel: Reel, is_small: bool) -> Result<Arc<Job>, Problem> {
        let (key, mut jobs) = ((reel.identity.clone(), is_small), self.jobs());
        if let Some(job) = jobs.iter().find(|job| job.key == key && job.video == video.info.id) {
            return Ok(job.clone());
        }
        if jobs.iter().filter(|job| job.outcome.borrow().is_none()).count() >= MOST_UNMADE {
            return Err(ProblemKind::Unavailable.because("too many clips are waiting to be made"));
        }
        let (outcome, asked) = (watch::Sender::new(None), Mutex::new(Instant::now()));
        let job = Arc::new(Job {
            video: video.info.id.clone(),
            key,
            outcome,
            asked,
            stop: self.stop.child_token(),
        });
        jobs.push(job.clone());
        let work = self.clone().see_through(job.clone(), video.clone(), reel);
        tokio::spawn(job.stop.clone().run_until_cancelled_owned(work));
        Ok(job)
    }

    async fn see_through(self: Arc<Self>, job: Arc<Job>, video: Arc<Video>, reel: Reel) {
        tokio::select! {
            made = self.make(&job, video, reel) => {
                job.outcome.send_replace(Some(made.map(Arc::new)));
                job.is_unasked_for(if job.clip().is_some() { KEPT_FOR } else { WANTED_FOR }).await;
            }
            () = job.is_unasked_for(WANTED_FOR) => {}
        }
        self.forget(&job);
    }

    async fn make(&self, job: &Job, video: Arc<Video>, reel: Reel) -> Result<Clip, Problem> {
        let is_small = job.key.1;
        let turn = self.turns[usize::from(is_small)].clone().acquire_owned().await;
        let most_bytes = self.make_room(if is_small { reel.small_bytes() } else { reel.bytes })?;
        let (folder, quarantine, stop) = (self.folder.clone(), self.quarantine.clone(), job.stop.clone());
        let making = tokio::task::spawn_blocking(move || {
            let (_turn, deadline) = (turn, Deadline::after(LONGEST_MAKING, stop));
            Clip::make(&folder, &video, (&reel, is_small), most_bytes, &quarantine, &deadline)
        });
        making.await.map_err(|error| ProblemKind::Internal.because(error))?
    }

    /// Forgets the clips that were asked for longest ago, and says how large a new one may be.
    fn make_room(&self, expected: ByteCount) -> Result<ByteCount, Problem> {
        let mut kept: Vec<_> =
            self.jobs().iter().filter_map(|job| Some((job.clone(), job.clip()?.bytes))).collect();
        kept.sort_by_cached_key(|(job, _)| std::cmp::Reverse(*job.asked()));
        let (jobs, sizes): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
        let room = Room::for_clip(expected, &sizes, made::free_space(&self.folder)?);
        jobs[room.staying..].iter().for_each(|job| self.forget(job));
        Ok(room.most_bytes)
    }

    fn forget(&self, job: &Arc<Job>) {
        self.jobs().retain(|other| !Arc::ptr_eq(other, job));
        job.stop.cancel();
    }

    fn jobs(&self) -> MutexGuard<'_, Vec<Arc<Job>>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
