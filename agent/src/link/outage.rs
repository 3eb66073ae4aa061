//! When to try a link again that has failed. Free of IO.

use std::time::{Duration, Instant};

use framesift_proto::ByteCount;

use super::LinkError;

pub const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Unless trying this often would cost too much.
pub const LONGEST_DELAY: Duration = Duration::from_secs(15);
/// One failure says little, so this many tries are quick whatever they cost.
const QUICK_TRIES: u32 = 2;
/// A shorter one is not worth a word to the user.
const NEWS: Duration = Duration::from_secs(3);

/// From a link's first failure until its next answer. Meanwhile one request at a time tries it.
#[derive(Clone, Debug)]
pub struct Outage {
    pub since: Instant,
    pub next_try: Instant,
    pub cause: LinkError,
    ends: Instant,
    delay: Duration,
    tries: u32,
    /// What further tries may cost together.
    allowance: ByteCount,
    is_told: bool,
}

impl Outage {
    pub fn new(
        since: Instant,
        now: Instant,
        cause: LinkError,
        patience: Duration,
        allowance: ByteCount,
    ) -> Self {
        let (delay, ends) = (FIRST_DELAY, since + patience);
        Self { since, next_try: now + delay, cause, ends, delay, tries: 0, allowance, is_told: false }
    }

    /// Delays double, or grow as much faster as makes the tries that can be paid for last until patience ends.
    pub fn after_try(&mut self, now: Instant, cause: LinkError, cost: ByteCount) {
        (self.cause, self.tries, self.allowance) =
            (cause, self.tries + 1, self.allowance.saturating_sub(cost));
        let left = self.ends.saturating_duration_since(now);
        let affordable = (self.allowance.0 / cost.0.max(1)).max(1) as f64;
        let doubled = LONGEST_DELAY.min(2 * self.delay);
        let growth = left.div_duration_f64(self.delay).powf(affordable.recip());
        let thrifty = self.delay.mul_f64(growth).max(left.div_f64(affordable).min(2 * self.delay));
        self.delay = if self.tries < QUICK_TRIES { doubled } else { doubled.max(thrifty) };
        self.next_try = now + if left.is_zero() { self.delay } else { self.delay.min(left) };
    }

    /// True once, after a try, if the wait for the next would pass for a hang.
    pub fn becomes_news(&mut self) -> bool {
        self.next_try > self.since + NEWS
            && !self.is_hopeless()
            && !std::mem::replace(&mut self.is_told, true)
    }

    /// The last try is made as patience ends.
    pub fn is_hopeless(&self) -> bool {
        self.tries > 0 && self.next_try > self.ends
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each try is made, in seconds.
    fn tries(patience_s: u64, allowance: u64, cost: u64) -> Vec<f64> {
        let (start, patience) = (Instant::now(), Duration::from_secs(patience_s));
        let mut outage = Outage::new(start, start, LinkError::Spent, patience, ByteCount(allowance));
        let next = || {
            let now = Some(outage.next_try).filter(|_| !outage.is_hopeless())?;
            outage.after_try(now, LinkError::Spent, ByteCount(cost));
            Some((now - start).as_secs_f64())
        };
        std::iter::from_fn(next).collect()
    }

    #[test]
    fn tries_last_as_long_as_patience_and_keep_to_their_allowance() {
        for (patience, allowance, cost) in
            [(120, 4000, 180), (120, 4000, 700), (86_400, 4000, 180), (86_400, 250_000, 700)]
        {
            let tries = tries(patience, allowance, cost);
            assert!(
                tries.len() as u64 * cost <= allowance && tries.last() == Some(&(patience as f64)),
                "{tries:?}"
            );
        }
        let rich = tries(600, u64::MAX, 700);
        assert!(rich[4] < 4.0 && rich.windows(2).all(|pair| pair[1] - pair[0] < 15.1), "{rich:?}");
    }
}
