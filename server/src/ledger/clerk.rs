//! The one task that makes all charges, as many as are waiting in one transaction. So a request that is
//! cancelled cannot leave one half done.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use framesift_proto::{ByteCount, FrameIndex, Problem};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::batch::Batch;
use super::{Item, Payer, Receipt, Usage, failure, rows, today, tokens, usage};
use crate::database::{Database, in_time};

pub const MAX_WAITING: usize = 1024;

/// A commit does not wait for a file's disk, which on a memory card takes longer than the frame. This is what a power cut can cost.
const FLUSH_WITHIN: Duration = Duration::from_millis(200);

pub enum Goods {
    Frame(Item, FrameIndex),
    Other(Payer),
    /// Only the notes are to be written.
    Nothing,
}

pub struct Order {
    pub goods: Goods,
    pub bytes: ByteCount,
    pub answer: oneshot::Sender<Result<Receipt, Problem>>,
}

/// Usage that nobody waits for. It goes into the next transaction.
#[derive(Default)]
pub struct Notes {
    unwritten: Mutex<HashMap<Payer, Usage>>,
    added: Notify,
}

impl Notes {
    pub fn add(&self, payer: &Payer, usage: Usage) {
        *self.unwritten().entry(payer.clone()).or_default() += usage;
        self.added.notify_one();
    }

    async fn have_waited(&self) {
        self.added.notified().await;
        tokio::time::sleep(FLUSH_WITHIN).await;
    }

    fn unwritten(&self) -> MutexGuard<'_, HashMap<Payer, Usage>> {
        self.unwritten.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn work(database: Database, mut waiting: mpsc::Receiver<Order>, notes: Arc<Notes>) {
    let (mut orders, (committed, unflushed)) = (Vec::new(), watch::channel(()));
    tokio::spawn(flush(database.clone(), unflushed));
    loop {
        tokio::select! {
            taken = waiting.recv_many(&mut orders, MAX_WAITING) => if taken == 0 { return },
            () = notes.have_waited() => {}
        }
        // Nobody is left to send these to.
        orders.retain(|order| !order.answer.is_closed());
        let noted = std::mem::take(&mut *notes.unwritten());
        if orders.is_empty() && noted.is_empty() {
            continue;
        }
        // A commit whose answer is lost may have been made. Nothing is sent for it, so the ledger errs high.
        let answers = in_time(commit(&database, &orders, &noted)).await.unwrap_or_else(|error| {
            // Without waking this task, so that a database that is down is not asked again and again.
            noted
                .iter()
                .for_each(|(payer, usage)| *notes.unwritten().entry(payer.clone()).or_default() += *usage);
            vec![Err(failure(&database, &error)); orders.len()]
        });
        for (order, answer) in orders.drain(..).zip(answers) {
            order.answer.send(answer).ok();
        }
        committed.send_replace(());
    }
}

async fn flush(database: Database, mut unflushed: watch::Receiver<()>) {
    while unflushed.changed().await.is_ok() {
        tokio::time::sleep(FLUSH_WITHIN).await;
        unflushed.mark_unchanged();
        database.flush().await.map_err(|error| failure(&database, &error)).ok();
    }
}

async fn commit(
    database: &Database,
    orders: &[Order],
    noted: &HashMap<Payer, Usage>,
) -> sqlx::Result<Vec<Result<Receipt, Problem>>> {
    let (mut payers, mut budgets, mut items) =
        (noted.keys().collect::<BTreeSet<_>>(), BTreeSet::new(), Vec::new());
    for order in orders {
        match &order.goods {
            Goods::Frame(item, _) => {
                payers.insert(&item.payer);
                budgets.insert((&item.payer, item.budget.as_str()));
                items.push(item);
            }
            Goods::Other(payer) => drop(payers.insert(payer)),
            Goods::Nothing => {}
        }
    }

    let mut transaction = database.begin_writing().await?;
    let (mut batch, today) = (Batch::default(), today());
    batch.today = today;
    for payer in payers {
        let allowance = tokens::allowance(&mut transaction, payer).await?;
        batch.allowances.extend(allowance.map(|allowance| (payer, allowance.on(today))));
    }
    for key @ (payer, id) in budgets {
        batch.budgets.extend(rows::budget(&mut *transaction, payer, id).await?.map(|budget| (key, budget)));
    }
    batch.paid.extend(rows::charged(&mut transaction, &items).await?);

    noted.iter().for_each(|(payer, usage)| batch.record(payer, "", *usage));
    let answers = orders.iter().map(|order| match &order.goods {
        Goods::Frame(item, frame) => batch.charge(item, *frame, order.bytes),
        Goods::Other(payer) => batch.pass(payer, order.bytes).map(|()| Receipt::default()),
        Goods::Nothing => Ok(Receipt::default()),
    });
    let answers = answers.collect();

    rows::add_deliveries(&mut transaction, &batch.sent).await?;
    for budget in batch.charged_budgets() {
        rows::set_spent(&mut transaction, budget).await?;
    }
    for (payer, allowance) in batch.used_allowances() {
        tokens::set_used(&mut transaction, payer, allowance).await?;
    }
    usage::add(&mut transaction, today, &Vec::from_iter(batch.usage)).await?;
    transaction.commit().await?;
    Ok(answers)
}
