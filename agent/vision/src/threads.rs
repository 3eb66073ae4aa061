//! How libtorch's work is spread over the cores.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

use crate::{VisionError, bridge, libtorch};

/// How many the calling thread may keep busy.
pub fn cores() -> usize {
    libtorch::start();
    within_quota()
}

fn within_quota() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(tch::get_num_threads().max(1) as usize)
}

/// libtorch gives each thread that calls it a team as large as the machine, whatever a container's CPU quota.
pub fn keep_to_quota() {
    let cores = within_quota() as i32;
    // Otherwise MKL is left to choose smaller teams for small products, which setting a count forbids.
    if cores < tch::get_num_threads() {
        tch::set_num_threads(cores);
    }
}

/// `work` on the calling thread's core. A team waits for its slowest member at each operation, which for many
/// small ones on a busy machine costs ten times the work.
pub fn alone<R>(work: impl FnOnce() -> R) -> R {
    let team = cores();
    bridge::use_threads(1);
    let result = work();
    bridge::use_threads(team);
    result
}

/// `work` on each item, with a core to each. It blocks, and the results are in the items' order.
pub fn side_by_side<T: Send, R: Send>(
    items: Vec<T>,
    work: impl Fn(T) -> Result<R, VisionError> + Sync,
) -> Result<Vec<R>, VisionError> {
    let mut results: Vec<_> = items.iter().map(|_| Err(stopped(()))).collect();
    let (threads, waiting) = (cores().min(items.len()), Mutex::new(items.into_iter().zip(&mut results)));
    let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                bridge::use_threads(1);
                std::iter::from_fn(next).for_each(|(item, result)| *result = guarded(|| work(item)));
            });
        }
    });
    drop(waiting);
    results.into_iter().collect()
}

/// tch turns libtorch's errors, such as a full GPU, into panics.
pub fn guarded<T>(call: impl FnOnce() -> Result<T, VisionError>) -> Result<T, VisionError> {
    libtorch::start();
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().and_then(|message| message.split("\\n").next());
        Err(VisionError::Torch(message.unwrap_or("libtorch gave no reason").to_owned()))
    })
}

pub fn stopped<E>(_: E) -> VisionError {
    VisionError::Torch("its thread has stopped".to_owned())
}
