//! Makes JPEGs off the async threads, a bounded number at a time, and keeps the recent ones.

use std::num::NonZero;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use framesift_proto::{ByteCount, FrameIndex, Look, Problem, ProblemKind, Version};
use moka::future::Cache;
use tokio::sync::Semaphore;

use crate::catalogue::{Decoders, Video};
use crate::render;

const CACHE_BYTES: u64 = 32_000_000;
/// For each worker. Beyond this a request is refused at once.
const MAX_WAITING: usize = 32;
const DECODE_DEADLINE: Duration = Duration::from_secs(30);

pub struct Darkroom {
    prints: Cache<(Version, FrameIndex, Look, Option<ByteCount>), Bytes>,
    decoders: Arc<Decoders>,
    workers: Arc<Semaphore>,
    admitted: Semaphore,
}

impl Darkroom {
    pub fn new() -> Self {
        let workers = std::thread::available_parallelism().map_or(1, NonZero::get);
        let weight = |_: &_, jpeg: &Bytes| u32::try_from(jpeg.len() + 200).unwrap_or(u32::MAX);
        Self {
            prints: Cache::builder().max_capacity(CACHE_BYTES).weigher(weight).build(),
            decoders: Arc::default(),
            workers: Arc::new(Semaphore::new(workers)),
            admitted: Semaphore::new(workers * (1 + MAX_WAITING)),
        }
    }

    /// Concurrent requests for the same picture share one decode.
    pub async fn print(
        &self,
        video: &Arc<Video>,
        frame: FrameIndex,
        look: Look,
        max_bytes: Option<ByteCount>,
    ) -> Result<Bytes, Problem> {
        let key = (video.info.version.clone(), frame, look, max_bytes);
        let printing = async {
            let _admitted = self
                .admitted
                .try_acquire()
                .map_err(|_| ProblemKind::Unavailable.because("too many frames are waiting to be decoded"))?;
            // The worker is held by the job and not by the request, which may be cancelled meanwhile.
            let worker = self.workers.clone().acquire_owned().await;
            let (video, decoders) = (video.clone(), self.decoders.clone());
            let job = tokio::task::spawn_blocking(move || {
                let _worker = worker;
                // Without a crop the decoder scales straight to the size asked for.
                let size = if look.crop.is_some() { video.info.size() } else { look.size };
                let picture = video.picture(frame, size, &decoders, Instant::now() + DECODE_DEADLINE)?;
                render::jpeg(&render::resize(picture, look.crop, look.size)?, look.quality, max_bytes)
            });
            job.await.map_err(|error| ProblemKind::Internal.because(error))?
        };
        self.prints.try_get_with(key, printing).await.map_err(Arc::unwrap_or_clone)
    }
}
