//! What the user is willing to spend.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use framesift_proto::{ByteCount, Cost, FrameCount, Limit, Share};
use tokio::time::Instant;

const DEFAULT_SHARE: Share = Share(0.1);
/// A tenth of a short clip is too few frames to say anything.
const DEFAULT_LEAST: FrameCount = FrameCount(30);
/// A tenth of an archive is a fortune.
const DEFAULT_BYTES: ByteCount = ByteCount(2_000_000);
/// Far beyond any real budget, and exact in both JSON and SQL.
const LARGEST: f64 = 1e15;

const LONGEST: f64 = 366.0 * 86_400.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Budget {
    #[default]
    Default,
    Share(Share),
    Frames(FrameCount),
    Bytes(ByteCount),
    /// From the start of the program.
    Time(Duration),
}

impl Budget {
    /// Known before the footage is, since listing that costs bytes too.
    pub fn bytes(self) -> Option<ByteCount> {
        match self {
            Self::Default => Some(DEFAULT_BYTES),
            Self::Bytes(bytes) => Some(bytes),
            Self::Share(_) | Self::Frames(_) | Self::Time(_) => None,
        }
    }

    /// If it starts now.
    pub fn deadline(self) -> Option<Instant> {
        if let Self::Time(time) = self { Some(Instant::now() + time) } else { None }
    }

    pub fn limit(self, footage: FrameCount) -> Limit {
        let frames = match self {
            Self::Default => Some(DEFAULT_SHARE.of(footage).max(DEFAULT_LEAST.min(footage))),
            Self::Share(share) => Some(share.of(footage)),
            Self::Frames(frames) => Some(frames),
            Self::Bytes(_) | Self::Time(_) => None,
        };
        Limit { frames, bytes: self.bytes() }
    }
}

/// The limit on a whole search, whose latest budget came after it had spent so much.
pub fn raised(Limit { frames, bytes }: Limit, earlier: Cost) -> Limit {
    Limit {
        frames: frames.map(|frames| frames + earlier.frames),
        bytes: bytes.map(|bytes| bytes + earlier.bytes),
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => write!(
                f,
                "{DEFAULT_SHARE} of the frames, at least {DEFAULT_LEAST} and at most {DEFAULT_BYTES}"
            ),
            Self::Share(share) => share.fmt(f),
            Self::Frames(frames) => frames.fmt(f),
            Self::Bytes(bytes) => bytes.fmt(f),
            Self::Time(time) => write!(f, "{} s", time.as_secs_f64()),
        }
    }
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (number, unit) = text.split_at(
            text.find(|letter: char| !letter.is_ascii_digit() && letter != '.').unwrap_or(text.len()),
        );
        if unit.starts_with(',') {
            return Err("a comma could mark decimals or thousands; write 0.5% or 1500KB".to_owned());
        }
        let nonsense = || "a budget is a number and a unit, such as 2%, 300frames, 5MB or 90s".to_owned();
        let amount: f64 = number.parse().ok().filter(|amount| *amount < LARGEST).ok_or_else(nonsense)?;
        let time = |unit: f64| {
            (amount * unit <= LONGEST)
                .then(|| Self::Time(Duration::from_secs_f64(amount * unit)))
                .ok_or_else(|| "a deadline is at most a year away".to_owned())
        };
        match unit.trim().to_ascii_lowercase().as_str() {
            "%" if amount > 100.0 => Err("a budget cannot be more than 100% of the frames".to_owned()),
            "%" => Ok(Self::Share(Share(amount / 100.0))),
            "frame" | "frames" if amount.fract() != 0.0 => Err("frames come in whole numbers".to_owned()),
            "frame" | "frames" => Ok(Self::Frames(FrameCount(amount as u64))),
            "byte" | "bytes" => Ok(Self::Bytes(ByteCount(amount as u64))),
            "s" | "sec" | "secs" | "second" | "seconds" => time(1.0),
            "min" | "mins" | "minute" | "minutes" => time(60.0),
            "h" | "hour" | "hours" => time(3600.0),
            _ => text.parse().map(Self::Bytes).map_err(|_| nonsense()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(text: &str) -> (Option<u64>, Option<u64>) {
        let limit = text.parse::<Budget>().unwrap().limit(FrameCount(100));
        (limit.frames.map(|frames| frames.0), limit.bytes.map(|bytes| bytes.0))
    }

    #[test]
    fn units_mean_what_they_say_however_they_are_typed() {
        assert_eq!(limit("29%"), (Some(29), None));
        assert_eq!(limit(" 2.9 % "), (Some(2), None));
        assert_eq!(limit("300 Frames"), (Some(300), None));
        assert_eq!(limit("5MB"), (None, Some(5_000_000)));
        assert_eq!(limit("5 mib"), (None, Some(5 << 20)));
        assert_eq!(limit("1.5kb"), (None, Some(1500)));
        assert_eq!(
            ["90s", "1.5 Min"].map(str::parse),
            [(); 2].map(|()| Ok(Budget::Time(Duration::from_secs(90))))
        );
    }

    #[test]
    fn nonsense_and_ambiguity_are_refused() {
        for text in [
            "",
            "300",
            "lots",
            "-5%",
            "101%",
            "1.5frames",
            "1,5MB",
            "5m",
            "5xb",
            "99999999h",
            "1e9MB",
            "NaN%",
            "99999999PB",
        ] {
            assert!(text.parse::<Budget>().is_err(), "{text}");
        }
    }

    #[test]
    fn the_default_suits_short_clips() {
        let frames = |footage| Budget::Default.limit(FrameCount(footage)).frames.unwrap().0;
        assert_eq!([frames(12), frames(100), frames(5000)], [12, 30, 500]);
    }
}
