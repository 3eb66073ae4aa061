//! Times and shares as they are printed, and WebVTT.

use std::fmt::Write;

use framesift_proto::Seconds;
use framesift_server::terminal::printable;

/// `1:02.5`, or `3:01:02.5`.
pub fn clock(time: Seconds) -> String {
    let tenths = (time.0 * 10.0).round() as u64;
    let (hours, minutes, seconds) =
        (tenths / 36_000, tenths / 600 % 60, format!("{:02}.{}", tenths / 10 % 60, tenths % 10));
    if hours > 0 { format!("{hours}:{minutes:02}:{seconds}") } else { format!("{minutes}:{seconds}") }
}

/// In the user's time zone. The offset tells the two hours of a clock change apart.
pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%.1f%:z").to_string()
}

/// Rounded up, so that a little never reads as none.
pub fn duration(length: Seconds) -> String {
    let (amount, unit) = match length.0 {
        ..120.0 => (length.0, "s"),
        ..7200.0 => (length.0 / 60.0, "min"),
        _ => (length.0 / 3600.0, "h"),
    };
    format!("{:.1} {unit}", ((amount * 10.0 - 1e-6).ceil() / 10.0).abs())
}

pub fn percent(probability: f64) -> String {
    format!("{:.0}%", (probability * 100.0).floor())
}

/// To stand between the tags of HTML or WebVTT.
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

pub fn web_vtt(cues: impl Iterator<Item = (Seconds, Seconds, String)>) -> String {
    let stamp = |time: Seconds| {
        let millis = (time.0 * 1000.0).round() as u64;
        format!(
            "{:02}:{:02}:{:02}.{:03}",
            millis / 3_600_000,
            millis / 60_000 % 60,
            millis / 1000 % 60,
            millis % 1000
        )
    };
    let mut cues: Vec<_> = cues.collect();
    // The format demands it.
    cues.sort_by(|one, other| one.0.0.total_cmp(&other.0.0));
    cues.into_iter().fold("WEBVTT\n".to_owned(), |mut file, (start, end, text)| {
        let text = escaped(&printable(&text));
        write!(file, "\n{} --> {}\n{text}\n", stamp(start), stamp(end)).ok();
        file
    })
}

/// For a list of `count` names, of which only the first is worth printing.
pub fn first_of(name: impl std::fmt::Debug, count: usize) -> String {
    if count > 1 { format!("{name:?} and {} more", count - 1) } else { format!("{name:?}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let cue = (Seconds(3661.5), Seconds(3662.0), "<b> -->\n\n&".to_owned());
        assert_eq!(
            web_vtt([cue].into_iter()),
            "WEBVTT\n\n01:01:01.500 --> 01:01:02.000\n&lt;b&gt; --&gt;\\n\\n&amp;\n"
        );
    }

    #[test]
    fn a_clock_carries_over_when_it_rounds() {
        assert_eq!(
            [59.96, 3599.99, 4.48].map(|time| clock(Seconds(time))),
            ["1:00.0", "1:00:00.0", "0:04.5"]
        );
    }
}
