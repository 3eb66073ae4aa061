//! Who was sent which frame, and what they may still be sent.
//!
//! `batch` and `quota` hold the rules, and the `clerk` applies them in a transaction.

mod batch;
mod clerk;
mod quota;
mod refund;
mod rows;
mod schema;
mod tokens;
mod usage;

use std::sync::Arc;

use framesift_proto::{
    Budget, ByteCount, Charge, Cost, FrameIndex, Limit, Problem, ProblemKind, Version, VideoId,
};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use tokio::sync::{mpsc, oneshot};

use crate::database::{Database, Place};
use clerk::{Goods, MAX_WAITING, Notes, Order};
pub use quota::Quota;
pub use tokens::TokenEntry;
pub use usage::{Usage, UsageRow};

/// A token, by a name that does not give it away. It is also the id of the unlimited budget that
/// takes the token's requests when they name no other. The default is nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Payer(pub String);

/// What counts as one frame, however often it is sent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub payer: Payer,
    pub budget: String,
    pub video: VideoId,
    pub video_name: String,
    pub version: Version,
    /// Not its number, which shifts when a camera's oldest files go.
    pub instant_us: i64,
    /// As a `Charge` has it.
    pub look: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Receipt {
    pub cost: Cost,
    pub left: Limit,
    /// Whose usage it is in.
    pub day: Date,
}

#[derive(Clone)]
pub struct Ledger {
    database: Database,
    orders: mpsc::Sender<Order>,
    notes: Arc<Notes>,
}

impl Ledger {
    pub async fn open(place: Place) -> anyhow::Result<Self> {
        let (database, notes) = (Database::open(place, &schema::SCHEMA).await?, Arc::<Notes>::default());
        let (orders, waiting) = mpsc::channel(MAX_WAITING);
        tokio::spawn(clerk::work(database.clone(), waiting, notes.clone()));
        Ok(Self { database, orders, notes })
    }

    pub(crate) async fn create_budget(&self, payer: &Payer, limit: Limit) -> Result<Budget, Problem> {
        let figures = [limit.frames.map(|frames| frames.0), limit.bytes.map(|bytes| bytes.0)];
        if let Some(figure) = figures.into_iter().flatten().find(|figure| i64::try_from(*figure).is_err()) {
            return Err(ProblemKind::BadRequest
                .because(format!("a limit of {figure} is too large; leave it out for none")));
        }
        let id = format!("{:016x}", rand::random::<u64>());
        rows::insert_budget(&self.database.pool, payer, &id, limit)
            .await
            .map_err(|error| self.failure(&error))?;
        Ok(Budget { id, limit, spent: Cost::default() })
    }

    pub(crate) async fn budget(&self, payer: &Payer, id: &str) -> Result<Budget, Problem> {
        let budget = rows::budget(&self.database.pool, payer, id).await;
        budget.map_err(|error| self.failure(&error))?.ok_or_else(|| no_such_budget(id))
    }

    /// Up to `count` charges after the one numbered `after`, each with its own number.
    pub(crate) async fn charges(
        &self,
        payer: &Payer,
        id: &str,
        after: i64,
        count: u32,
    ) -> Result<Vec<(i64, Charge)>, Problem> {
        self.budget(payer, id).await?;
        rows::charges(&self.database.pool, id, after, count).await.map_err(|error| self.failure(&error))
    }

    /// Returns once the charge is committed. Only then may the picture be sent.
    pub(crate) async fn charge(
        &self,
        item: Item,
        frame: FrameIndex,
        bytes: ByteCount,
    ) -> Result<Receipt, Problem> {
        self.order(Goods::Frame(item, frame), bytes).await
    }

    /// The same for any other reply, which only a quota limits.
    pub(crate) async fn pass(&self, payer: Payer, bytes: ByteCount) -> Result<(), Problem> {
        self.order(Goods::Other(payer), bytes).await.map(drop)
    }

    /// For what has been used already. It is written soon, and before any later charge.
    pub(crate) fn note(&self, payer: &Payer, usage: Usage) {
        self.notes.add(payer, usage);
    }

    pub(crate) async fn write_notes(&self) {
        self.order(Goods::Nothing, ByteCount(0)).await.ok();
        self.database.flush().await.map_err(|error| self.failure(&error)).ok();
    }

    async fn order(&self, goods: Goods, bytes: ByteCount) -> Result<Receipt, Problem> {
        let (answer, answered) = oneshot::channel();
        let busy = || ProblemKind::Unavailable.because("the ledger is busy");
        self.orders.try_send(Order { goods, bytes, answer }).map_err(|_| busy())?;
        answered.await.map_err(|_| busy())?
    }

    fn failure(&self, error: &sqlx::Error) -> Problem {
        failure(&self.database, error)
    }
}

fn today() -> Date {
    jiff::Timestamp::now().to_zoned_datetime(TimeZone::UTC).date()
}

fn no_such_budget(id: &str) -> Problem {
    ProblemKind::NotFound.because(format!("this token has no budget {id:?}"))
}

/// PostgreSQL may be restarting, and a disk may be cleared, so it is worth another try.
fn failure(database: &Database, error: &sqlx::Error) -> Problem {
    let problem = ProblemKind::Unavailable.because(format!("the ledger failed: {}", database.explain(error)));
    tracing::error!("{problem}");
    problem
}
