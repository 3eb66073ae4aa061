//! The user's bill: every byte that crosses a link, in either direction.
//!
//! Before anything is sent, the most that it and its answer could cost is held. When the answer
//! comes, the kernel's count takes the place of the hold. When it does not, nobody on this side
//! knows how much was sent, and the whole hold is billed.

use std::sync::{Arc, Mutex, MutexGuard};

use framesift_proto::ByteCount;

/// Kept back from a limit for retransmissions that no hold foresaw: this share, and at least `LEAST_MARGIN`.
const MARGIN_DIVISOR: u64 = 50;
const LEAST_MARGIN: ByteCount = ByteCount(1000);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bill {
    pub counted: ByteCount,
    /// The most that lost answers can have cost.
    pub unconfirmed: ByteCount,
}

impl Bill {
    pub fn total(self) -> ByteCount {
        self.counted + self.unconfirmed
    }
}

#[derive(Debug)]
struct Books {
    usable: ByteCount,
    bill: Bill,
    held: ByteCount,
}

/// Shared by all links of one search.
#[derive(Clone, Debug)]
pub struct Meter(Arc<Mutex<Books>>);

impl Meter {
    pub fn new(limit: Option<ByteCount>) -> Self {
        let less_margin =
            |limit: ByteCount| limit.saturating_sub(LEAST_MARGIN.max(ByteCount(limit.0 / MARGIN_DIVISOR)));
        let usable = limit.map_or(ByteCount(u64::MAX), less_margin);
        Self(Arc::new(Mutex::new(Books { usable, bill: Bill::default(), held: ByteCount(0) })))
    }

    pub fn bill(&self) -> Bill {
        self.books().bill
    }

    /// What can still be held.
    pub fn free(&self) -> ByteCount {
        let books = self.books();
        books.usable.saturating_sub(books.bill.total() + books.held)
    }

    pub fn hold(&self, bytes: ByteCount) -> Option<Hold> {
        let mut books = self.books();
        (books.bill.total() + books.held + bytes <= books.usable).then(|| {
            books.held += bytes;
            Hold { meter: self.clone(), bytes, at_risk: false }
        })
    }

    pub fn count(&self, bytes: ByteCount) {
        self.books().bill.counted += bytes;
    }

    /// Takes back unconfirmed bytes that turn out not to have been sent.
    pub fn refund(&self, bytes: ByteCount) {
        let bill = &mut self.books().bill;
        bill.unconfirmed = bill.unconfirmed.saturating_sub(bytes);
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        super::locked(&self.0)
    }
}

/// Bytes set aside. Dropped while at risk, as when a request fails or is cancelled, they are billed.
#[derive(Debug)]
pub struct Hold {
    meter: Meter,
    bytes: ByteCount,
    at_risk: bool,
}

impl Hold {
    pub fn risk(&mut self) {
        self.at_risk = true;
    }

    /// What they were held for is counted, or never left.
    pub fn release(mut self) {
        self.at_risk = false;
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut books = self.meter.books();
        books.held = books.held.saturating_sub(self.bytes);
        if self.at_risk {
            books.bill.unconfirmed += self.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_cannot_pass_the_limit_less_its_margin() {
        let meter = Meter::new(Some(ByteCount(100_000)));
        let first = meter.hold(ByteCount(90_000)).unwrap();
        assert!(meter.hold(ByteCount(8001)).is_none());
        meter.count(ByteCount(3000));
        first.release();
        assert_eq!(meter.free(), ByteCount(95_000));
    }

    #[test]
    fn only_a_hold_at_risk_is_billed() {
        let meter = Meter::new(None);
        drop(meter.hold(ByteCount(500)));
        meter.hold(ByteCount(700)).unwrap().risk();
        assert_eq!(meter.bill(), Bill { counted: ByteCount(0), unconfirmed: ByteCount(700) });
    }
}
