//! A point in a video, as typed or as a spreadsheet saves it.

use framesift_proto::{Seconds, VideoInfo};
use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;

const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const NONSENSE: &str = "is not a time such as 90, 1:30 or 2026-03-29 14:05";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    /// From the start of the video.
    Elapsed(Seconds),
    /// `1:30`, which on footage with a clock could also be a time of day.
    Stopwatch(Seconds),
    Clock(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    /// The order that this date can only have been written in.
    pub fn shown_by(text: &str) -> Option<Self> {
        let mut orders = [Self::DayFirst, Self::MonthFirst]
            .into_iter()
            .filter(|order| date(split(text).0, Some(*order)).is_ok());
        orders.next().filter(|_| orders.next().is_none())
    }
}

impl Moment {
    /// A clock time without an offset is in the user's time zone.
    pub fn parse(text: &str, order: Option<DateOrder>) -> Result<Self, String> {
        Self::parse_in(text.trim(), order, &TimeZone::system())
    }

    fn parse_in(text: &str, order: Option<DateOrder>, zone: &TimeZone) -> Result<Self, String> {
        if let Some(seconds) = stopwatch(text) {
            return Ok(if text.contains(':') { Self::Stopwatch(seconds) } else { Self::Elapsed(seconds) });
        }
        let (day, rest) = split(text);
        let (time, offset) =
            rest.split_at(rest.find(['+', '-', 'Z', 'z', 'U', 'u', 'G', 'g']).unwrap_or(rest.len()));
        let local = DateTime::from_parts(date(day, order)?, time_of_day(time.trim()).ok_or(NONSENSE)?);
        if !offset.is_empty() {
            let offset = offset.to_uppercase().replace("UTC", "").replace("GMT", "");
            return format!("{local}{}", if offset.is_empty() { "Z" } else { offset.trim() })
                .parse()
                .map(Self::Clock)
                .map_err(|_| NONSENSE.to_owned());
        }
        let changing = |_| {
            format!(
                "comes twice or never in {}, as the clocks change; add its offset, such as +01:00",
                zone.iana_name().unwrap_or("your time zone")
            )
        };
        zone.to_ambiguous_timestamp(local).unambiguous().map(Self::Clock).map_err(changing)
    }

    /// From the start of `video`.
    pub fn in_video(self, video: &VideoInfo) -> Result<Seconds, String> {
        match self {
            Self::Stopwatch(_) if video.start_time.is_some() => {
                Err(format!("needs a date, since {:?} has a clock", video.name))
            }
            Self::Elapsed(seconds) | Self::Stopwatch(seconds) => Ok(seconds),
            Self::Clock(time) => video
                .time_at(time)
                .ok_or_else(|| format!("is a clock time, and {:?} has no clock", video.name)),
        }
    }
}

impl std::str::FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, None).map_err(|why| format!("it {why}"))
    }
}

/// `90`, `1:30` or `0:01:30.5`.
fn stopwatch(text: &str) -> Option<Seconds> {
    let parts: Vec<f64> =
        text.replace(',', ".").split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || b":.,".contains(&byte));
    (is_plain && parts.len() <= 3 && parts[1..].iter().all(|part| *part < 60.0))
        .then(|| Seconds(parts.iter().fold(0.0, |sum, part| sum * 60.0 + part)))
}

/// The date, and all from the hour on.
fn split(text: &str) -> (&str, &str) {
    let hour = text.find(':').map_or(text.len(), |colon| {
        text[..colon].trim_end_matches(|letter: char| letter.is_ascii_digit()).len()
    });
    text.split_at(hour)
}

fn date(text: &str, order: Option<DateOrder>) -> Result<Date, String> {
    let text = text.to_lowercase();
    let numbers: Vec<&str> =
        text.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
    let values: Vec<i16> =
        numbers.iter().map(|digits| digits.parse()).collect::<Result<_, _>>().map_err(|_| NONSENSE)?;
    let named_month = (1..).zip(MONTHS).find(|(_, name)| text.contains(name)).map(|(month, _)| month);
    let year_first = numbers.first().is_some_and(|digits| digits.len() == 4);
    // Dates with dots have the day first wherever they are written.
    let order = if text.matches('.').count() >= 2 { Some(DateOrder::DayFirst) } else { order };
    let (year, month, day) = match (&values[..], named_month, order) {
        (&[year, day], Some(month), _) if year_first => (year, month, day),
        (&[day, year], Some(month), _) => (year, month, day),
        (&[year, month, day], None, _) if year_first => (year, month, day),
        (&[day, month, year], None, Some(DateOrder::DayFirst))
        | (&[month, day, year], None, Some(DateOrder::MonthFirst)) => (year, month, day),
        (&[one, other, year], None, None) if one == other || one.max(other) > 12 => {
            (year, one.min(other), one.max(other))
        }
        (&[_, _, _], None, None) => {
            return Err("could have the day or the month first; write it as 2026-03-29".to_owned());
        }
        _ => return Err(NONSENSE.to_owned()),
    };
    let year = if year < 100 { year + 2000 } else { year };
    let small = |number: i16| i8::try_from(number).unwrap_or(0);
    Date::new(year, small(month), small(day)).map_err(|_| "is not a date that exists".to_owned())
}

fn time_of_day(text: &str) -> Option<Time> {
    let text = text.to_lowercase().replace(char::is_whitespace, "").replace(',', ".");
    match text.as_str() {
        "" => Some(Time::midnight()),
        text => ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p"]
            .into_iter()
            .find_map(|format| Time::strptime(format, text).ok()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_berlin(text: &str) -> Result<Moment, String> {
        Moment::parse_in(text, None, &TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    #[test]
    fn spellings_of_one_instant_agree() {
        let instant = Moment::Clock("2026-03-29T12:05:00Z".parse().unwrap());
        for text in [
            "2026-03-29T12:05:00Z",
            "2026-03-29T13:05:00.000+01:00",
            "2026-03-29 12:05 UTC",
            "2026-03-29 14:05",
            "2026/3/29 14:05:00",
            "29.03.2026 14:05:00,000",
            "29/03/26 14:05",
            "3/29/2026 2:05:00 PM",
            "29 Mar 2026 14:05",
            "Sunday, March 29, 2026 2:05 pm",
        ] {
            assert_eq!(in_berlin(text), Ok(instant), "{text}");
        }
    }

    #[test]
    fn doubtful_times_are_refused() {
        for (text, why) in [
            ("03/04/2026 10:00", "day or the month"),
            ("2026-03-29 02:30", "clocks change"),
            ("2026-10-25 02:30", "clocks change"),
            ("2026-02-30", "exists"),
            ("2026-03-29 14:05 EST", "not a time"),
            ("1:75", "not a time"),
            ("2:05 PM", "not a time"),
            ("soon", "not a time"),
        ] {
            assert!(in_berlin(text).is_err_and(|error| error.contains(why)), "{text}");
        }
        assert_eq!(DateOrder::shown_by("04/13/2026 10:00"), Some(DateOrder::MonthFirst));
    }

    #[test]
    fn a_stopwatch_counts_seconds_last() {
        assert_eq!(in_berlin("1:30"), Ok(Moment::Stopwatch(Seconds(90.0))));
        assert_eq!(in_berlin("1:00:02,5"), Ok(Moment::Stopwatch(Seconds(3602.5))));
    }
}
