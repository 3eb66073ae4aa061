//! Takes back the charge for bytes of a clip that never left, when a download was cut.

use framesift_proto::ByteCount;
use jiff::civil::Date;

use super::{Item, Ledger, rows, tokens};
use crate::database::in_time;

impl Ledger {
    /// Nobody waits for it. If it is lost, the ledger errs high.
    pub(crate) fn refund(&self, item: Item, charged_on: Date, bytes: ByteCount) {
        let ledger = self.clone();
        let refunding = async move {
            in_time(ledger.write_refund(&item, charged_on, bytes))
                .await
                .map_err(|error| ledger.failure(&error))
                .ok();
        };
        tokio::runtime::Handle::try_current().map(|runtime| runtime.spawn(refunding)).ok();
    }

    async fn write_refund(&self, item: &Item, day: Date, bytes: ByteCount) -> sqlx::Result<()> {
        let (mut transaction, count) = (self.database.begin_writing().await?, bytes.0 as i64);
        let charge = "UPDATE charges SET bytes = bytes - $6
                      WHERE (budget, video, version, instant_us, look) = ($1, $2, $3, $4, $5)";
        let budget = sqlx::query("UPDATE budgets SET spent_bytes = spent_bytes - $2 WHERE id = $1");
        let usage = sqlx::query(
            "UPDATE usage SET picture_bytes = picture_bytes - $4 WHERE (day, payer, video) = ($1, $2, $3)",
        );
        let usage = usage.bind(day.to_string()).bind(&item.payer.0).bind(&item.video_name);
        for query in [rows::about(sqlx::query(charge), item), budget.bind(&item.budget), usage] {
            query.bind(count).execute(&mut *transaction).await?;
        }
        if let Some(allowance) = tokens::allowance(&mut transaction, &item.payer).await? {
            tokens::set_used(&mut transaction, &item.payer, &allowance.refunded(day, bytes)).await?;
        }
        transaction.commit().await
    }
}
