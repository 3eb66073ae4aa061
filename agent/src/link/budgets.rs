//! A search's budget on the server: opening it, taking it up again, and asking at the end what it was charged.

use std::time::Duration;

use framesift_proto::{Budget, ByteCount, Cost, FrameCount, Limit, ProblemKind, header};
use http::{Method, StatusCode};
use tokio::time::timeout;

use super::account::Purchase;
use super::transport::{Call, Reply};
use super::{Account, Link, LinkError, locked, with_header};

const BUDGET_BYTES: ByteCount = ByteCount(300);
const CLOSING_ATTEMPTS: usize = 3;
const CLOSING_PATIENCE: Duration = Duration::from_secs(10);

impl Link {
    /// Makes the budget that frames are charged to, unless there is one. The server enforces it on its own.
    pub async fn open_account(&self, limit: Limit) -> Result<(), LinkError> {
        let _one_at_a_time = self.opening.lock().await;
        let earlier = self.account().clone();
        let known = match &earlier {
            Some(account) if !account.is_stale => return Ok(()),
            Some(account) => match self.ask_ledger(&account.budget).await {
                Err(error) if error.kind() == Some(ProblemKind::NotFound) => None,
                asked => Some(asked?),
            },
            None => None,
        };
        let budget = match known {
            Some(budget) => budget,
            None => {
                let body = serde_json::to_vec(&limit).expect("a limit is plain numbers").into();
                let call =
                    Call { method: Method::POST, body, ..Call::get("v1/budgets".to_owned(), BUDGET_BYTES) };
                let Budget { id, .. } = self.json(call).await?;
                let is_sound = id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
                let id = Some(id).filter(|_| is_sound);
                let id =
                    id.ok_or_else(|| LinkError::Untrustworthy("its budget makes no sense".to_owned()))?;
                Budget { id, limit, spent: Cost::default() }
            }
        };
        self.keep_back_for_closing(&budget);
        self.transport.meter.record(self.account().insert(Account::new(budget, earlier.as_ref())));
        Ok(())
    }

    /// Has `call` charged to the account, if there is one.
    pub(super) fn begin_purchase(&self, mut call: Call) -> Result<Call, LinkError> {
        if let Some(account) = self.account().as_mut() {
            call = with_header(call, header::BUDGET, &account.budget.id)?;
            account.begin();
            self.transport.meter.record(account);
        }
        Ok(call)
    }

    pub(super) fn end_purchase(&self, outcome: &Result<Reply, LinkError>, lost_replies: u64) {
        let Some(account) = &mut *self.account() else { return };
        let reply = outcome.as_ref().ok().filter(|reply| reply.status != StatusCode::ACCEPTED);
        let text = |name: &str| reply.and_then(|reply| reply.headers.get(name)?.to_str().ok());
        let stated = |name: &str| Limit::from_header(text(name).unwrap_or_default());
        account.end(Purchase {
            delivered: reply.map(|reply| (reply.length, stated(header::LEFT))),
            is_repeat: stated(header::COST).frames == Some(FrameCount(0)),
            lost_replies,
            storage: ByteCount(text(header::STORAGE).and_then(|bytes| bytes.parse().ok()).unwrap_or(0)),
        });
        self.transport.meter.record(account);
        if lost_replies > 0 && outcome.is_ok() {
            self.keep_back_for_closing(&account.budget);
        }
    }

    /// Lets the last looks spend what was kept for asking the ledger, if no reply has gone missing.
    pub fn free_reserve_if_sound(&self) {
        if !self.pace().has_broken {
            locked(&self.for_closing).clear();
        }
    }

    /// What the server has charged so far, as far as is known.
    pub fn charged(&self) -> Cost {
        self.account().as_ref().map_or(Cost::default(), Account::charged)
    }

    /// Hangs up. If a reply went missing, the ledger is first asked what was really charged, unless
    /// that takes too long or `impatience` comes first.
    pub async fn close(&self, impatience: impl Future) -> Option<Account> {
        locked(&self.for_closing).clear();
        let mut account = self.account().take().map(Account::abandoned);
        self.account().clone_from(&account);
        if let Some(doubtful) = account.as_mut().filter(|account| !account.is_confirmed()) {
            tokio::select! {
                asked = timeout(CLOSING_PATIENCE, self.ask_ledger(&doubtful.budget)) => {
                    if let Ok(Ok(budget)) = asked {
                        *doubtful = Account::new(budget, Some(doubtful));
                        self.transport.meter.record(self.account().insert(doubtful.clone()));
                    }
                }
                _ = impatience => {}
            }
        }
        self.transport.hang_up();
        account
    }

    /// Of its answer only what was spent is believed.
    async fn ask_ledger(&self, known: &Budget) -> Result<Budget, LinkError> {
        let Budget { spent, .. } = self.json(ledger_call(known)).await?;
        Ok(Budget { spent, ..known.clone() })
    }

    /// A link that loses replies may need several attempts.
    fn keep_back_for_closing(&self, budget: &Budget) {
        let mut holds = locked(&self.for_closing);
        if holds.len() < CLOSING_ATTEMPTS {
            holds.extend(
                self.transport
                    .meter
                    .keep_back(self.transport.connection_cost() + ledger_call(budget).worst_case()),
            );
        }
    }
}

fn ledger_call(budget: &Budget) -> Call {
    Call::get(format!("v1/budgets/{}", budget.id), BUDGET_BYTES)
}
