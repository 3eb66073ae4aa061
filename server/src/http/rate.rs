use std::num::NonZero;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use framesift_proto::{Problem, ProblemKind};

const BURST: Duration = Duration::from_secs(1);

/// Refuses at once, where tower's own limiter would make a request wait.
pub struct RateLimit {
    per_second: NonZero<u32>,
    /// When the requests admitted so far would be done, if they came at exactly the rate.
    busy_until: Mutex<Instant>,
}

impl RateLimit {
    pub fn new(per_second: NonZero<u32>) -> Self {
        Self { per_second, busy_until: Mutex::new(Instant::now()) }
    }

    pub fn admit(&self, now: Instant) -> Result<(), Problem> {
        let mut busy_until = self.busy_until.lock().unwrap_or_else(PoisonError::into_inner);
        let next = now.max(*busy_until) + Duration::from_secs(1) / self.per_second.get();
        if next > now + BURST {
            return Err(ProblemKind::TooManyRequests
                .because(format!("this server takes {} requests a second", self.per_second)));
        }
        *busy_until = next;
        Ok(())
    }
}
