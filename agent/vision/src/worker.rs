use std::sync::mpsc::channel;
use std::sync::{Mutex, PoisonError};
use std::thread::Scope;

use tch::{Cuda, Kind};
use tokio::sync::{mpsc, oneshot};

use crate::device::Kernels;
use crate::graphs::Graphs;
use crate::threads::{cores, guarded, stopped};
use crate::{Embedding, Features, ImageNetwork, Picture, VisionError, bridge, network};

const MAX_BATCH: usize = 256;
const MAX_CPU_BATCH: usize = 16;
/// With more cores than this, they would seldom all have a picture of their own.
const MOST_CORES_APART: usize = 4;

type Answer = oneshot::Sender<Result<Features, VisionError>>;

struct Job {
    picture: Picture,
    /// Only the mean over positions is wanted, which for ResNet is a fiftieth of the bytes.
    is_pooled: bool,
    answer: Answer,
}

/// An image network on threads of its own.
///
/// Whatever is waiting goes through as one batch. But when there is a picture for each core of a small
/// CPU, each takes its own, since cores that work together wait for each other at every layer.
#[derive(Clone)]
pub struct Vision {
    jobs: mpsc::Sender<Job>,
}

struct Crew {
    network: ImageNetwork,
    waiting: Mutex<mpsc::Receiver<Job>>,
}

impl Vision {
    /// It loads behind the caller, who may never need it. If that fails, each picture gets the error.
    pub fn start(load: impl FnOnce() -> Result<ImageNetwork, VisionError> + Send + 'static) -> Self {
        let (jobs, mut waiting) = mpsc::channel::<Job>(2 * MAX_BATCH);
        std::thread::spawn(move || match guarded(|| load().inspect(wait_for_weights)) {
            Ok(network) => {
                let crew = Crew { network, waiting: Mutex::new(waiting) };
                std::thread::scope(|scope| match crew.network.backend {
                    // One fills its buffer while the other's graph runs.
                    backend if backend.kernels == Kernels::Graphs => {
                        scope.spawn(|| crew.take_batches(MAX_BATCH));
                        crew.take_batches(MAX_BATCH);
                    }
                    backend if backend.is_gpu() => crew.take_batches(MAX_BATCH),
                    _ => crew.share_out(scope),
                });
            }
            Err(error) => {
                while let Some(job) = waiting.blocking_recv() {
                    job.answer.send(Err(error.clone())).ok();
                }
            }
        });
        Self { jobs }
    }

    pub async fn features(&self, picture: Picture) -> Result<Features, VisionError> {
        self.ask(picture, false).await
    }

    pub async fn embedding(&self, picture: Picture) -> Result<Embedding, VisionError> {
        Ok(self.ask(picture, true).await?.embedding())
    }

    /// Waits for room in the queue, and then for the result.
    async fn ask(&self, picture: Picture, is_pooled: bool) -> Result<Features, VisionError> {
        let (answer, answered) = oneshot::channel();
        self.jobs.send(Job { picture, is_pooled, answer }).await.map_err(stopped)?;
        answered.await.map_err(stopped)?
    }
}

/// The weights must be on a GPU before another stream reads them.
fn wait_for_weights(network: &ImageNetwork) {
    if network.backend.is_gpu() {
        Cuda::synchronize(0);
    }
}

impl Crew {
    fn next(&self, most: usize) -> Option<Vec<Job>> {
        let mut jobs = Vec::new();
        (self.waiting.lock().unwrap_or_else(PoisonError::into_inner).blocking_recv_many(&mut jobs, most) > 0)
            .then_some(jobs)
    }

    fn take_batches(&self, most: usize) {
        let mut graphs = Graphs::default();
        while let Some(jobs) = self.next(most) {
            self.run(jobs, &mut graphs);
        }
    }

    /// Only this thread ever has a team, since OpenMP stops spinning once its teams outnumber the cores.
    fn share_out<'a>(&'a self, scope: &'a Scope<'a, '_>) {
        let cores = cores();
        bridge::use_threads(cores);
        if cores > MOST_CORES_APART || self.network.own_batch.is_some() {
            return self.take_batches(MAX_CPU_BATCH);
        }
        let helper = |_| {
            let ((give, given), (report, done)) = (channel::<Job>(), channel());
            scope.spawn(move || {
                bridge::use_threads(1);
                for job in given {
                    self.run(vec![job], &mut Graphs::default());
                    report.send(()).ok();
                }
            });
            (give, done)
        };
        let helpers: Vec<_> = (1..cores).map(helper).collect();
        while let Some(mut jobs) = self.next(cores) {
            let helpers = if jobs.len() == cores { &helpers[..] } else { &[] };
            helpers
                .iter()
                .zip(jobs.drain(jobs.len() - helpers.len()..))
                .for_each(|((give, _), job)| drop(give.send(job)));
            bridge::use_threads(cores - helpers.len());
            self.run(jobs, &mut Graphs::default());
            helpers.iter().for_each(|(_, done)| done.recv().unwrap_or_default());
        }
    }

    fn run(&self, mut jobs: Vec<Job>, graphs: &mut Graphs) {
        let most = self.network.own_batch.unwrap_or(usize::MAX);
        while let Some(shape) = jobs.first().map(|job| job.picture.shape()) {
            self.run_alike(
                jobs.extract_if(.., |job| job.picture.shape() == shape).take(most).collect(),
                graphs,
            );
        }
    }

    fn run_alike(&self, jobs: Vec<Job>, graphs: &mut Graphs) {
        let is_pooled = jobs.iter().all(|job| job.is_pooled);
        let (pictures, answers): (Vec<_>, Vec<_>) =
            jobs.into_iter().map(|job| (job.picture, job.answer)).unzip();
        let outcome = guarded(|| {
            let output = match self.network.backend.kernels {
                Kernels::Graphs => graphs.run(&self.network, &pictures)?,
                _ => self.network.run(&pictures)?,
            };
            network::split(&if is_pooled && output.size()[1] > 1 {
                output.mean_dim(1, true, Kind::Float)
            } else {
                output
            })
        });
        match outcome {
            Ok(each) => {
                answers.into_iter().zip(each).for_each(|(answer, features)| drop(answer.send(Ok(features))))
            }
            Err(error) => answers.into_iter().for_each(|answer| drop(answer.send(Err(error.clone())))),
        }
    }
}
