use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::{mpsc, oneshot};

use crate::{Backend, Features, ImageNetwork, Network, Picture, VisionError, Weights};

const MAX_WAITING: usize = 64;
const MAX_BATCH: usize = 16;

type Job = (Picture, oneshot::Sender<Result<Features, VisionError>>);

/// An image network on a thread of its own. Whatever is waiting goes through it as one batch.
#[derive(Clone)]
pub struct Vision {
    jobs: mpsc::Sender<Job>,
}

impl Vision {
    pub async fn start(network: Network, weights: Weights, backend: Backend) -> Result<Self, VisionError> {
        let (jobs, waiting) = mpsc::channel(MAX_WAITING);
        let (report, loaded) = oneshot::channel();
        std::thread::spawn(move || match guarded(|| ImageNetwork::load(network, &weights, backend)) {
            Ok(network) => {
                report.send(Ok(())).ok();
                work(&network, waiting);
            }
            Err(error) => drop(report.send(Err(error))),
        });
        loaded.await.map_err(stopped)?.map(|()| Self { jobs })
    }

    /// Waits for room in the queue, and then for the result.
    pub async fn features(&self, picture: Picture) -> Result<Features, VisionError> {
        let (answer, answered) = oneshot::channel();
        self.jobs.send((picture, answer)).await.map_err(stopped)?;
        answered.await.map_err(stopped)?
    }
}

fn work(network: &ImageNetwork, mut waiting: mpsc::Receiver<Job>) {
    let mut jobs = Vec::new();
    while waiting.blocking_recv_many(&mut jobs, MAX_BATCH) > 0 {
        let (pictures, answers): (Vec<_>, Vec<_>) = jobs.drain(..).unzip();
        match guarded(|| network.features(&pictures)) {
            Ok(batch) => {
                answers.into_iter().zip(batch).for_each(|(answer, features)| drop(answer.send(Ok(features))))
            }
            Err(error) => answers.into_iter().for_each(|answer| drop(answer.send(Err(error.clone())))),
        }
    }
}

/// tch turns libtorch's errors, such as a full GPU, into panics.
fn guarded<T>(call: impl FnOnce() -> Result<T, VisionError>) -> Result<T, VisionError> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().and_then(|message| message.split("\\n").next());
        Err(VisionError::Torch(message.unwrap_or("libtorch gave no reason").to_owned()))
    })
}

fn stopped<E>(_: E) -> VisionError {
    VisionError::Torch("its thread has stopped".to_owned())
}
