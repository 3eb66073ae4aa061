//! Makes JPEGs off the async threads, a bounded number at a time, and keeps the recent ones.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;

use bytes::Bytes;
use framesift_proto::{ByteCount, FrameIndex, Look, Problem, ProblemKind, Size, Version};
use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::catalogue::{Frame, Negative};
use crate::decode::Decoders;
use crate::frame_table::Deadline;
use crate::quarantine::Quarantine;
use crate::render;
use crate::storage::{self, Storage};

const CACHE_BYTES: u64 = 32_000_000;
/// For each worker. Beyond this a request is refused at once.
const MAX_WAITING: usize = 32;
/// For each core, where most of a job is waiting for a bucket.
const BUCKET_WORKERS: usize = 4;
const MAX_WAYPOINT_PIXELS: u64 = 512 * 512;

/// A file's content, a frame of that file, the size that a crop refers to, and what is made of it.
type Print = (Version, FrameIndex, Size, Look, Option<ByteCount>);

pub struct Darkroom {
    prints: Cache<Print, Bytes>,
    decoders: Arc<Decoders>,
    quarantine: Arc<Quarantine>,
    workers: Arc<Semaphore>,
    admitted: Semaphore,
    /// Otherwise nothing is decoded ahead in case it is asked for.
    reads_freely: bool,
}

impl Darkroom {
    pub fn new(quarantine: Arc<Quarantine>, storage: &Storage) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let workers = if storage.is_bucket() { cores * BUCKET_WORKERS } else { cores };
        let weight = |_: &_, jpeg: &Bytes| u32::try_from(jpeg.len() + 400).unwrap_or(u32::MAX);
        Self {
            prints: Cache::builder()
                .eviction_policy(EvictionPolicy::lru())
                .max_capacity(CACHE_BYTES)
                .weigher(weight)
                .build(),
            decoders: Arc::default(),
            quarantine,
            workers: Arc::new(Semaphore::new(workers)),
            admitted: Semaphore::new(workers * (1 + MAX_WAITING)),
            reads_freely: !storage.is_bucket(),
        }
    }

    /// Concurrent requests for the same picture share one decode. `whole` is the video's own size.
    /// Also returns what this request had to read from a bucket.
    pub async fn print(
        &self,
        frame: Frame,
        whole: Size,
        look: Look,
        max_bytes: Option<ByteCount>,
    ) -> Result<(Bytes, ByteCount), Problem> {
        let content = frame.content.clone();
        let key = |in_source: FrameIndex| (content.clone(), in_source, whole, look, max_bytes);
        let (asked, mut read) = (frame.in_source, ByteCount(0));
        let printing = async {
            let _admitted = self
                .admitted
                .try_acquire()
                .map_err(|_| ProblemKind::Unavailable.because("too many frames are waiting to be decoded"))?;
            // The worker is held by the job and not by the request, which may be cancelled meanwhile.
            let worker = self.workers.clone().acquire_owned().await;
            let (decoders, quarantine, stop) =
                (self.decoders.clone(), self.quarantine.clone(), CancellationToken::new());
            let _stop_if_cancelled = stop.clone().drop_guard();
            let is_worth_it =
                self.reads_freely && look.crop.is_none() && look.size.pixels() <= MAX_WAYPOINT_PIXELS;
            let mut pass: Vec<_> = frame
                .waypoints
                .iter()
                .copied()
                .filter(|other| is_worth_it && !self.prints.contains_key(&key(*other)))
                .collect();
            pass.extend((!pass.contains(&asked)).then_some(asked));
            let job = tokio::task::spawn_blocking(move || {
                let (_worker, deadline) = (worker, Deadline::for_one_frame(stop));
                let print = |in_source: FrameIndex| {
                    let picture = match &frame.negative {
                        Negative::Still(still) => {
                            let picture = render::resize(
                                still.picture()?,
                                None,
                                look.crop.map_or(look.size, |_| whole),
                            )?;
                            render::resize(picture, look.crop, look.size)?
                        }
                        Negative::InFile(file, table) => {
                            quarantine.watching(&file.source.identity(), || {
                                decoders.picture(
                                    &file.source,
                                    table,
                                    in_source,
                                    look.crop.map(|crop| (crop, whole)),
                                    look.size,
                                    &deadline,
                                )
                            })?
                        }
                    };
                    render::jpeg(&picture, look, max_bytes)
                };
                storage::metered(|| pass.into_iter().map(|in_source| (in_source, print(in_source))).collect())
            });
            let mut printed: BTreeMap<_, _>;
            (printed, read) = job.await.map_err(|error| ProblemKind::Internal.because(error))?;
            let answer = printed.remove(&asked).expect("the pass includes it");
            for (other, jpeg) in printed.into_iter().filter_map(|(other, jpeg)| Some((other, jpeg.ok()?))) {
                self.prints.insert(key(other), jpeg).await;
            }
            answer
        };
        let jpeg = self.prints.try_get_with(key(asked), printing).await.map_err(Arc::unwrap_or_clone)?;
        Ok((jpeg, read))
    }
}
