//! What a token may still be sent. Free of IO.

use framesift_proto::{ByteCount, Problem, ProblemKind};
use jiff::civil::Date;
use serde::Serialize;

/// Of all bytes on the link, in a calendar day or month by UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Quota {
    pub daily: Option<ByteCount>,
    pub monthly: Option<ByteCount>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Allowance {
    #[serde(rename = "revoked")]
    pub is_revoked: bool,
    pub quota: Quota,
    pub day: Date,
    pub day_bytes: ByteCount,
    pub month_bytes: ByteCount,
}

impl Allowance {
    /// It never goes back, so a replica whose clock is behind cannot give a day twice.
    pub fn on(self, today: Date) -> Self {
        if today <= self.day {
            return self;
        }
        let is_same_month = today.first_of_month() == self.day.first_of_month();
        let month_bytes = if is_same_month { self.month_bytes } else { ByteCount(0) };
        Self { day: today, day_bytes: ByteCount(0), month_bytes, ..self }
    }

    pub fn check(&self, bytes: ByteCount) -> Result<(), Problem> {
        if self.is_revoked {
            return Err(revoked());
        }
        let periods = [
            ("monthly", self.quota.monthly, self.month_bytes, self.day.last_of_month()),
            ("daily", self.quota.daily, self.day_bytes, self.day),
        ];
        for (period, quota, used, last_day) in periods {
            if let Some(quota) = quota.filter(|quota| used + bytes > *quota) {
                return Err(ProblemKind::OverQuota.because(format!(
                    "this token's {period} quota of {quota} is spent until {last_day} ends (UTC)"
                )));
            }
        }
        Ok(())
    }

    pub fn add(&mut self, bytes: ByteCount) {
        self.day_bytes += bytes;
        self.month_bytes += bytes;
    }

    /// What was added in a period that is over gives nothing to this one.
    pub fn refunded(self, added_on: Date, bytes: ByteCount) -> Self {
        let less = |used: ByteCount, is_same: bool| if is_same { used.saturating_sub(bytes) } else { used };
        Self {
            day_bytes: less(self.day_bytes, added_on == self.day),
            month_bytes: less(self.month_bytes, added_on.first_of_month() == self.day.first_of_month()),
            ..self
        }
    }
}

pub fn revoked() -> Problem {
    ProblemKind::Unauthorized.because("the token has been revoked")
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn a_quota_is_renewed_when_its_period_ends_and_not_by_a_slow_clock() {
        let quota = Quota { daily: Some(ByteCount(100)), monthly: Some(ByteCount(150)) };
        let mut spent = Allowance { quota, ..Allowance::default() }.on(date(2027, 12, 30));
        spent.add(ByteCount(100));
        let most = |today| (0..).take_while(|bytes| spent.on(today).check(ByteCount(*bytes)).is_ok()).last();
        let days = [
            date(2027, 12, 29),
            date(2027, 12, 30),
            date(2027, 12, 31),
            date(2028, 1, 1),
            date(2028, 12, 31),
        ];
        assert_eq!(days.map(most), [0, 0, 50, 100, 100].map(Some));
    }
}
