//! The user's bill: every byte that crosses a link, in either direction.
//!
//! Before anything is sent, the most that it and its answer could cost is held. When the answer
//! comes, the kernel's count takes the place of the hold. When it does not, nobody on this side
//! knows how much was sent, and the whole hold is billed.

use std::sync::{Arc, Mutex, MutexGuard};

use framesift_proto::{ByteCount, Share};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use super::{Account, Journal};

/// Kept back from a limit for retransmissions that no hold foresaw: this share, and at least `LEAST_MARGIN`.
const MARGIN_DIVISOR: u64 = 50;
const LEAST_MARGIN: ByteCount = ByteCount(1000);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Debug, Default)]
struct Books {
    usable: ByteCount,
    bill: Bill,
    /// Each link's part of what this run has added to the bill.
    by_link: Vec<ByteCount>,
    held: ByteCount,
    /// The part of that which would be billed if the program ended now.
    at_risk: ByteCount,
    /// The part that is for each link's requests under way. Each will give back what it does not use.
    passing: Vec<ByteCount>,
}

#[derive(Debug)]
struct Shared {
    books: Mutex<Books>,
    settled: Notify,
    journal: Option<Arc<Journal>>,
}

/// One for all links of a search. Each has a handle of its own.
#[derive(Clone, Debug)]
pub struct Meter {
    shared: Arc<Shared>,
    link: usize,
}

impl Meter {
    /// It starts from what the journal says was spent.
    pub fn new(limit: Option<ByteCount>, links: usize, journal: Option<Arc<Journal>>) -> Self {
        let less_margin =
            |limit: ByteCount| limit.saturating_sub(LEAST_MARGIN.max(ByteCount(limit.0 / MARGIN_DIVISOR)));
        let books = Books {
            usable: limit.map_or(ByteCount(u64::MAX), less_margin),
            bill: journal.as_ref().and_then(|journal| journal.bill).unwrap_or_default(),
            by_link: vec![ByteCount(0); links],
            passing: vec![ByteCount(0); links],
            ..Books::default()
        };
        Self {
            shared: Arc::new(Shared { books: Mutex::new(books), settled: Notify::new(), journal }),
            link: 0,
        }
    }

    pub fn of_link(&self, link: usize) -> Self {
        Self { link, ..self.clone() }
    }

    pub fn bill(&self) -> Bill {
        self.books().bill
    }

    /// This link's part of it.
    pub fn own(&self) -> ByteCount {
        self.books().by_link[self.link]
    }

    /// What can still be held.
    pub fn free(&self) -> ByteCount {
        let books = self.books();
        books.usable.saturating_sub(books.bill.total() + books.held)
    }

    pub fn unspent(&self) -> ByteCount {
        let books = self.books();
        books.usable.saturating_sub(books.bill.total())
    }

    /// What is unspent, divided evenly among the links.
    pub fn even_share(&self) -> ByteCount {
        let links = self.books().by_link.len();
        ByteCount(self.unspent().0 / links as u64)
    }

    /// For a request. It waits while this link's others have more than their `stake` of what is unspent.
    /// `None` only if it does not fit once those under way have been answered.
    pub async fn hold_in_turn(&self, bytes: ByteCount, stake: impl Fn() -> Share) -> Option<Hold> {
        loop {
            let settled = self.shared.settled.notified();
            let (own, may_free) = {
                let passing = &self.books().passing;
                (passing[self.link], passing.iter().any(|held| held.0 > 0))
            };
            let is_rash = own.0 > 0 && (own + bytes).0 as f64 > stake().0 * self.unspent().0 as f64;
            match (!is_rash).then(|| self.hold(bytes, true)).flatten() {
                None if may_free => settled.await,
                hold => return hold,
            }
        }
    }

    /// For later, so nobody waits for it to come free.
    pub fn keep_back(&self, bytes: ByteCount) -> Option<Hold> {
        self.hold(bytes, false)
    }

    pub fn count(&self, bytes: ByteCount) {
        self.change(|books| {
            books.bill.counted += bytes;
            books.by_link[self.link] += bytes;
        });
    }

    /// Takes back unconfirmed bytes that turn out not to have been sent.
    pub fn refund(&self, bytes: ByteCount) {
        self.change(|books| {
            books.bill.unconfirmed = books.bill.unconfirmed.saturating_sub(bytes);
            books.by_link[self.link] = books.by_link[self.link].saturating_sub(bytes);
        });
    }

    /// This link's account, as an earlier run left it.
    pub fn earlier_account(&self) -> Option<Account> {
        self.journal().and_then(|(journal, link)| journal.accounts[link].clone())
    }

    /// The journal, with this link's place in it.
    pub fn journal(&self) -> Option<(&Journal, usize)> {
        Some((self.shared.journal.as_deref()?, self.link))
    }

    pub fn record(&self, account: &Account) {
        self.journal().iter().for_each(|(journal, link)| journal.set_account(*link, account));
    }

    fn hold(&self, bytes: ByteCount, is_passing: bool) -> Option<Hold> {
        let mut books = self.books();
        (books.bill.total() + books.held + bytes <= books.usable).then(|| {
            books.held += bytes;
            if is_passing {
                books.passing[self.link] += bytes;
            }
            Hold { meter: self.clone(), bytes, at_risk: ByteCount(0), is_passing }
        })
    }

    fn change(&self, change: impl FnOnce(&mut Books)) {
        let mut books = self.books();
        let at_worst =
            |books: &Books| Bill { unconfirmed: books.bill.unconfirmed + books.at_risk, ..books.bill };
        let before = at_worst(&books);
        change(&mut books);
        if let Some(journal) = self.shared.journal.as_ref().filter(|_| at_worst(&books) != before) {
            journal.set_bill(at_worst(&books));
        }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        super::locked(&self.shared.books)
    }
}

/// Bytes set aside. When it is dropped, as when a request fails or is cancelled, those at risk are billed.
#[derive(Debug)]
pub struct Hold {
    meter: Meter,
    bytes: ByteCount,
    at_risk: ByteCount,
    is_passing: bool,
}

impl Hold {
    /// So many of them may now cross without being counted. Zero once they are counted, or known not to have left.
    pub fn risk(&mut self, bytes: ByteCount) {
        let before = std::mem::replace(&mut self.at_risk, bytes);
        self.meter.change(|books| books.at_risk = books.at_risk.saturating_sub(before) + bytes);
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.meter.change(|books| {
            books.held = books.held.saturating_sub(self.bytes);
            books.at_risk = books.at_risk.saturating_sub(self.at_risk);
            if self.is_passing {
                books.passing[self.meter.link].0 -= self.bytes.0;
            }
            books.bill.unconfirmed += self.at_risk;
            books.by_link[self.meter.link] += self.at_risk;
        });
        self.meter.shared.settled.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_cannot_pass_the_limit_less_its_margin() {
        let meter = Meter::new(Some(ByteCount(100_000)), 1, None);
        let first = meter.keep_back(ByteCount(90_000)).unwrap();
        assert!(meter.keep_back(ByteCount(8001)).is_none());
        meter.count(ByteCount(3000));
        drop(first);
        assert_eq!(meter.free(), ByteCount(95_000));
    }

    #[test]
    fn only_what_is_at_risk_is_billed_when_dropped_or_killed() {
        let home = tempfile::tempdir().unwrap();
        let start =
            || Meter::new(None, 1, Some(Arc::new(Journal::open(home.path(), "search", 1, false).unwrap())));
        let meter = start();
        drop(meter.keep_back(ByteCount(500)));
        meter.keep_back(ByteCount(900)).unwrap().risk(ByteCount(700));
        assert_eq!(meter.bill(), Bill { counted: ByteCount(0), unconfirmed: ByteCount(700) });

        let mut under_way = meter.keep_back(ByteCount(90)).unwrap();
        under_way.risk(ByteCount(90));
        let written = home.path().join("unfinished").read_dir().unwrap().next().unwrap().unwrap().path();
        let at_the_kill = std::fs::read(&written).unwrap();
        under_way.risk(ByteCount(0));
        drop((under_way, meter));
        std::fs::write(written, at_the_kill).unwrap();
        assert_eq!(start().bill().total(), ByteCount(790));
    }
}
