//! Reads a camera and a start time from a recording's path. Free of IO.

use anyhow::{bail, ensure};
use framesift_proto::Seconds;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use regex_lite::{Captures, Regex};

/// Always in UTC.
const FRIGATE: &str =
    r"/(?<Y>\d{4})-(?<m>\d\d)-(?<d>\d\d)/(?<H>\d\d)/(?<camera>[^/]+)/(?<M>\d\d)\.(?<S>\d\d)\.[^/.]+$";
/// A date and a time in the file's name, with or without separators, as MediaMTX and dashcams write them.
const STAMPED: &str = concat!(
    r"/(?<before>(?:[^/]*?[^/\d])??)(?<Y>(?:19|20)\d\d)[-_.]?(?<m>\d\d)[-_.]?(?<d>\d\d)[-_.T ]?(?<H>\d\d)[-_.:]?(?<M>\d\d)[-_.:]?(?<S>\d\d)",
    r"(?:-(?<f>\d{6})|\.(?<ms>\d{3}))?(?<z>Z\b|[+-](?:0\d|1[0-4]):?(?:00|30|45)\b)?(?<after>(?:[^/\d][^/]*)?)$"
);

/// Frigate copies all the segments that it has decided to keep at once, so they are finished in any order.
const SETTLING: SignedDuration = SignedDuration::from_secs(5);
/// A file that starts longer ago was not just recorded, whenever it was written.
const LIVE: SignedDuration = SignedDuration::from_mins(10);

/// What a path says.
#[derive(Clone, Debug, PartialEq)]
pub struct Named {
    pub camera: Box<str>,
    /// These differ only in the hour that a clock change gives twice.
    starts: [Timestamp; 2],
    written: Timestamp,
    /// The name gives fractions of a second.
    pub is_precise: bool,
    /// The layout is a recorder's for sure, so even one file of it is a camera.
    pub is_recorders: bool,
}

impl Named {
    /// Whether files that come before this one may still be on their way.
    pub fn is_settling(&self, now: Timestamp) -> bool {
        now.duration_since(self.written) < SETTLING
            && self.starts.iter().any(|start| now.duration_since(*start).abs() < LIVE)
    }
    /// Of two starts, the one that has the file end nearer to when it was last written.
    pub fn start(&self, duration: Seconds) -> Timestamp {
        let [earlier, later] =
            self.starts.map(|start| (self.written.duration_since(start).as_secs_f64() - duration.0).abs());
        self.starts[usize::from(later < earlier)]
    }
}

pub struct Naming {
    /// Each with whether it is in UTC.
    patterns: Vec<(Regex, bool)>,
    zone: TimeZone,
}

impl Naming {
    /// `pattern` is as `--pattern` takes it.
    pub fn new(pattern: Option<&str>, zone: Option<&str>) -> anyhow::Result<Self> {
        let zone = zone.map_or(Ok(TimeZone::system()), |name| {
            TimeZone::get(name)
                .map_err(|_| anyhow::anyhow!("{name:?} is not a time zone such as UTC or Europe/Berlin"))
        })?;
        let patterns = match pattern {
            None => vec![(Regex::new(FRIGATE)?, true), (Regex::new(STAMPED)?, false)],
            Some("none") => Vec::new(),
            Some(pattern) => vec![(translate(pattern)?, false)],
        };
        Ok(Self { patterns, zone })
    }

    /// `path` is absolute, and its part below the served folder starts at byte `below`.
    pub fn read(&self, path: &str, below: usize, written: Timestamp) -> Option<Named> {
        let (found, is_utc) =
            self.patterns.iter().find_map(|(pattern, is_utc)| Some((pattern.captures(path)?, *is_utc)))?;
        let text = |group: &str| found.name(group).map(|text| text.as_str());
        let fraction = text("f").or(text("ms"));
        let nanoseconds: i32 = format!("{:0<9}", fraction.unwrap_or_default()).parse().ok()?;
        let starts = match text("s") {
            Some(seconds) => [Timestamp::new(seconds.parse().ok()?, nanoseconds).ok()?; 2],
            None => {
                let local = civil(&found, nanoseconds)?;
                match (text("z"), self.zone.to_ambiguous_timestamp(local)) {
                    (Some(offset), _) => [format!("{local}{offset}").parse().ok()?; 2],
                    _ if is_utc => [Offset::UTC.to_timestamp(local).ok()?; 2],
                    (_, twice) if matches!(twice.offset(), AmbiguousOffset::Fold { .. }) => {
                        [twice.earlier().ok()?, twice.later().ok()?]
                    }
                    (_, once) => [once.compatible().ok()?; 2],
                }
            }
        };

        // Folders that only say when are no part of a camera's name, and nor is a file's serial number.
        let (year, mut is_dated) = (self.zone.to_datetime(starts[0]).year(), false);
        let years = [year - 1, year, year + 1].map(|year| year.to_string());
        let folders =
            path.get(below..found.get(0)?.start()).unwrap_or_default().split('/').filter(|folder| {
                let is_number =
                    folder.chars().all(|letter| letter.is_ascii_digit() || "-_.".contains(letter));
                is_dated |= is_number
                    && folder
                        .split(['-', '_', '.'])
                        .any(|part| years.iter().any(|year| part.starts_with(year.as_str())));
                !(is_dated && is_number)
            });
        let after = text("after")
            .map(|after| after.rsplit_once('.').map_or(after, |(stem, _)| stem))
            .unwrap_or_default();
        let marks = [text("camera").or(text("before")).unwrap_or_default(), without_serial(after)]
            .map(|mark| mark.trim_matches(['-', '_', '.', ' ']));
        let own = marks.into_iter().filter(|mark| !mark.is_empty()).collect::<Vec<_>>().join("-");
        let parts: Vec<&str> = folders.chain([own.as_str()]).filter(|part| !part.is_empty()).collect();
        let served_folder = path[..below].trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let camera = if parts.is_empty() { served_folder.into() } else { parts.join("/").into() };
        Some(Named {
            camera,
            starts,
            written,
            is_precise: fraction.is_some(),
            is_recorders: text("after").is_none(),
        })
    }
}

/// `F` for `_000123F`. A short number, as in `_2`, is a channel and stays.
fn without_serial(mark: &str) -> &str {
    let mark = mark.trim_start_matches(['-', '_', '.', ' ']);
    let rest = mark.trim_start_matches(|letter: char| letter.is_ascii_digit());
    if mark.len() - rest.len() >= 3 { rest } else { mark }
}

fn civil(found: &Captures, nanoseconds: i32) -> Option<DateTime> {
    let number = |group: &str| found.name(group).map_or(Some(0), |digits| digits.as_str().parse::<i8>().ok());
    let year = found
        .name("Y")
        .map_or_else(|| Some(2000 + i16::from(number("y")?)), |digits| digits.as_str().parse().ok())?;
    DateTime::new(year, number("m")?, number("d")?, number("H")?, number("M")?, number("S")?, nanoseconds)
        .ok()
}

/// From `{camera}/%Y%m%d/%H%M%S.*` to a regular expression for the end of a path.
fn translate(pattern: &str) -> anyhow::Result<Regex> {
    let (mut regex, mut seen) = (String::from("/"), String::new());
    let marked = pattern.trim_start_matches('/').replace("{camera}", "%c");
    let mut letters = marked.chars();
    while let Some(letter) = letters.next() {
        let code = if letter == '%' { letters.next() } else { None };
        let digits = match (letter, code) {
            ('%', Some('Y')) => r"\d{4}",
            ('%', Some('y' | 'm' | 'd' | 'H' | 'M' | 'S')) => r"\d\d",
            ('%', Some('f')) => r"\d{1,9}",
            ('%', Some('s')) => r"\d{9,10}",
            ('%', Some('z')) => r"Z|[+-]\d\d:?\d\d",
            ('%', Some('c')) | ('*', _) => "[^/]*",
            ('%', _) => bail!(
                "--pattern knows %Y %y %m %d %H %M %S %f %s %z, {{camera}} and *, and not %{}",
                code.unwrap_or(' ')
            ),
            _ => &regex_lite::escape(&letter.to_string()),
        };
        // Where a part comes twice, as a date in both folder and file does, the first is read.
        regex += &match code.filter(|code| !seen.contains(*code)) {
            Some('c') => format!("(?<camera>{digits})"),
            Some(code) => format!("(?<{code}>{digits})"),
            None => format!("(?:{digits})"),
        };
        seen.extend(code);
    }
    let has_date = seen.contains(['Y', 'y']) && "mdH".chars().all(|code| seen.contains(code));
    ensure!(has_date || seen.contains('s'), "--pattern needs a year, month, day and hour, or else %s");
    Ok(Regex::new(&format!(r"(?i){regex}(?:\.[^/.]+)?$"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_paths() {
        let examples = [
            "/r/2026-03-28/23/yard/50.10.mp4",
            "/r/gate/2026-03-28_23-50-10-250000.mp4",
            "/r/gate/20260328/235010.25+0100.mp4\n{camera}/%Y%m%d/%H%M%S.%f%z.*",
            "/r/1774741810.mkv\n%s.*",
        ];
        let usual = Naming::new(None, Some("Europe/Berlin")).unwrap();
        framesift_tests::fuzz::run(&examples, move |bytes| {
            let text = String::from_utf8_lossy(bytes);
            let (path, pattern) = text.split_once('\n').unzip();
            let given = pattern.and_then(|pattern| Naming::new(Some(pattern), Some("UTC")).ok());
            let named =
                given.as_ref().unwrap_or(&usual).read(path.unwrap_or(&text), 0, Timestamp::UNIX_EPOCH);
            std::hint::black_box(named.map(|named| named.start(Seconds(10.0))));
        });
    }

    fn read(pattern: Option<&str>, name: &str, written: &str) -> Option<String> {
        let naming = Naming {
            zone: TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(),
            ..Naming::new(pattern, None).unwrap()
        };
        naming
            .read(&format!("/srv/card/{name}"), 10, written.parse().unwrap())
            .map(|named| format!("{} {}", named.camera, named.start(Seconds(3600.0))))
    }

    #[test]
    fn recorders_layouts_give_a_camera_and_a_time() {
        for (pattern, name, expected) in [
            (None, "2026-03-28/23/yard/50.10.mp4", "yard 2026-03-28T23:50:10Z"),
            (None, "ship/2026-03-28/23/2/50.10.MP4", "ship/2 2026-03-28T23:50:10Z"),
            (None, "gate/2026-03-28_23-50-10-250000.mp4", "gate 2026-03-28T22:50:10.25Z"),
            (None, "gate/2026-03-28_23-50-10-250000-0500.ts", "gate 2026-03-29T04:50:10.25Z"),
            (None, "10.0.0.7/20260328_235010.mp4", "10.0.0.7 2026-03-28T22:50:10Z"),
            (None, "ch01_20260328235010_20260329005010.mp4", "ch01 2026-03-28T22:50:10Z"),
            (None, "2026_0328_235010_001F.MP4", "F 2026-03-28T22:50:10Z"),
            (None, "20260328235010_000123.MP4", "card 2026-03-28T22:50:10Z"),
            (
                None,
                "clips/2026-03-28_23-55-00/2026-03-28_23-50-10-front.mp4",
                "clips/front 2026-03-28T22:50:10Z",
            ),
            (None, "7/2026/03/28/cam1_20260328-235010_2.mkv", "7/cam1-2 2026-03-28T22:50:10Z"),
            (
                Some("%y%m%d/{camera}/%y%m%d-%H%M_*"),
                "260328/Dock/260328-2350_a.dav",
                "Dock 2026-03-28T22:50:00Z",
            ),
            (Some("%s.ts"), "pier/1774741810.TS", "pier 2026-03-28T23:50:10Z"),
        ] {
            assert_eq!(read(pattern, name, "2027-01-01T00:00Z").as_deref(), Some(expected), "{name}");
        }
        for (pattern, name) in
            [(None, "holiday 2026.mp4"), (None, "20261399_235010.mp4"), (Some("none"), "20260328_235010.mp4")]
        {
            assert_eq!(read(pattern, name, "2027-01-01T00:00Z"), None, "{name}");
        }
        assert!(Naming::new(Some("%H%M"), None).is_err() && Naming::new(Some("%s%q"), None).is_err());
    }

    #[test]
    fn the_hour_that_comes_twice_is_told_by_when_the_file_was_written() {
        for (hour, ended) in [("00", "01"), ("01", "02")] {
            let expected = format!("card 2026-10-25T{hour}:30:00Z");
            assert_eq!(read(None, "20261025_023000.mp4", &format!("2026-10-25T{ended}:30Z")), Some(expected));
        }
    }
}
