use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};

use super::error::LinkError;
use super::outage::{FIRST_DELAY, LONGEST_DELAY};
use super::transport::{Call, Reply, Transport};
/// An address that has never answered is more likely mistyped than down.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);

/// Retries one request, with jittered delays that double, until patience runs out. While the whole link
/// is down, the transport spaces the tries further.
#[derive(Clone)]
pub struct Backoff {
    transport: Arc<Transport>,
    started: Instant,
    delay: Duration,
}

impl Backoff {
    pub fn new(transport: Arc<Transport>) -> Self {
        Self { transport, started: Instant::now(), delay: FIRST_DELAY }
    }
}

impl tower::retry::Policy<Call, Reply, LinkError> for Backoff {
    type Future = Sleep;

    fn retry(&mut self, call: &mut Call, result: &mut Result<Reply, LinkError>) -> Option<Sleep> {
        // Asking again as before would pay again for what a sink has been given.
        let is_worth_it = call.sunk().0 == 0 && !self.transport.is_given_up();
        let error = result.as_ref().err().filter(|error| error.may_pass() && is_worth_it)?;
        let known = self.transport.ever_connected.load(Ordering::Relaxed);
        let left = if known { self.transport.patience } else { FIRST_CONTACT_PATIENCE }
            .checked_sub(self.started.elapsed())?;
        tracing::debug!("retrying {}: {error}", call.path);
        let delay = self.delay.mul_f64(rand::random_range(0.5..1.0));
        self.delay = (LONGEST_DELAY / 4).min(2 * self.delay);
        Some(sleep(delay.min(left)))
    }

    fn clone_request(&mut self, call: &Call) -> Option<Call> {
        Some(call.clone())
    }
}
