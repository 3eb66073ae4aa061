//! The only way in which the page can spend, so that its total leaves nothing out.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::ensure;
use framesift_proto::{ByteCount, Cost};
use tokio_util::sync::CancellationToken;

use crate::budget::Budget;
use crate::fleet::Fleet;
use crate::link::Meter;
use crate::site::Site;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Purpose {
    Searches,
    Listings,
    Pictures,
    Clips,
}

#[derive(Clone, Copy, serde::Serialize)]
pub struct Price {
    pub usual: ByteCount,
    pub most: ByteCount,
}

impl Price {
    pub const fn new(usual: u64, most: u64) -> Self {
        Self { usual: ByteCount(usual), most: ByteCount(most) }
    }

    pub fn times(self, count: usize) -> Self {
        Self::new(self.usual.0 * count as u64, self.most.0 * count as u64)
    }
}

pub struct Tab {
    /// Their own links are never used.
    sites: Vec<Arc<Site>>,
    fleets: RefCell<Vec<(Purpose, Rc<Fleet>)>>,
    /// By the fleets that have gone.
    settled: RefCell<BTreeMap<Purpose, Cost>>,
}

impl Tab {
    pub fn new(sites: Vec<Arc<Site>>) -> Self {
        Self { sites, fleets: RefCell::default(), settled: RefCell::default() }
    }

    pub fn sources(&self) -> Vec<&str> {
        self.sites.iter().map(|site| site.name.as_str()).collect()
    }

    /// New links to the sites that are `wanted` by name, which together keep to `budget`.
    pub fn fleet(
        &self,
        purpose: Purpose,
        budget: Budget,
        wanted: impl Fn(&str) -> bool,
    ) -> anyhow::Result<Rc<Fleet>> {
        let sites: Vec<_> = self.sites.iter().filter(|site| wanted(&site.name)).collect();
        ensure!(!sites.is_empty(), "there is no such source");
        let meter = Meter::new(budget.bytes(), sites.len(), None);
        let sites =
            sites.iter().enumerate().map(|(at, site)| Arc::new(site.again(meter.of_link(at)))).collect();
        let fleet = Rc::new(Fleet::new(sites, meter, budget));
        let (mut fleets, mut settled) = (self.fleets.borrow_mut(), self.settled.borrow_mut());
        for (purpose, done) in fleets.extract_if(.., |(_, fleet)| !is_in_use(fleet)) {
            *settled.entry(purpose).or_default() += done.spent();
        }
        fleets.push((purpose, fleet.clone()));
        Ok(fleet)
    }

    /// Does some work that was offered at `price`, and keeps it to the most that was shown.
    pub async fn errand<T>(
        &self,
        purpose: Purpose,
        price: Price,
        wanted: impl Fn(&str) -> bool,
        work: impl AsyncFnOnce(&Fleet) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let fleet = self.fleet(purpose, Budget::Bytes(price.most), wanted)?;
        let outcome = work(&fleet).await;
        fleet.hang_up(&CancellationToken::new()).await;
        outcome
    }

    /// The fleets that are spending on anything but a search.
    pub fn errands(&self) -> Vec<Rc<Fleet>> {
        let fleets = self.fleets.borrow();
        let busy = fleets.iter().filter(|(purpose, fleet)| *purpose != Purpose::Searches && is_in_use(fleet));
        busy.map(|(_, fleet)| fleet.clone()).collect()
    }

    pub fn by_purpose(&self) -> BTreeMap<Purpose, Cost> {
        let mut costs = self.settled.borrow().clone();
        for (purpose, fleet) in self.fleets.borrow().iter() {
            *costs.entry(*purpose).or_default() += fleet.spent();
        }
        costs
    }

    pub fn total(&self) -> Cost {
        self.by_purpose().into_values().fold(Cost::default(), |sum, cost| sum + cost)
    }
}

fn is_in_use(fleet: &Rc<Fleet>) -> bool {
    Rc::strong_count(fleet) > 1
}
