//! The words of subtitles, without their markup. Free of IO.
//!
//! libav's own readers refuse much that people save, and are absent from the build without FFmpeg.

use std::sync::LazyLock;

use framesift_proto::Seconds;
use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

const TIME: &str = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,](\d{1,9}))?";
static TIMING: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"^{TIME}\s*-+>\s*{TIME}")));
static DIALOGUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?i)^Dialogue:[^,]*,\s*{TIME}\s*,\s*{TIME}\s*,(?:[^,]*,){{6}}(.*)")));
/// HTML's tags, WebVTT's times, and ASS's drawings, overrides and breaks.
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"</?[A-Za-z0-9][^<>]*>|\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{\\[^{}]*\}"));

/// One subtitle, timed from the start of its file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub start: Seconds,
    pub end: Seconds,
    pub text: String,
}

impl Line {
    /// `None` if it has no words.
    pub fn new(start: Seconds, end: Seconds, marked_up: &str) -> Option<Self> {
        let escapes = [
            ("\\N", " "),
            ("\\n", " "),
            ("\\h", " "),
            ("&nbsp;", " "),
            ("&lt;", "<"),
            ("&gt;", ">"),
            ("&amp;", "&"),
        ];
        // An accent that is written apart would split its word.
        let text: String = MARKUP.replace_all(marked_up, "").nfc().collect();
        let text = escapes.iter().fold(text, |text, (escape, meant)| text.replace(escape, meant));
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        (!text.is_empty()).then_some(Self { start, end, text })
    }
}

/// Of an SRT, WebVTT or ASS file.
pub fn parse(file: &[u8]) -> Result<Vec<Line>, &'static str> {
    let text = encoding_rs::UTF_8.decode(file).0.replace("\r\n", "\n");
    let rows: Vec<&str> = text.split(['\n', '\r']).map(str::trim).collect();
    let timed = |row: &str| row.starts_with(|first: char| first.is_ascii_digit()) && TIMING.is_match(row);
    let line = |found: &Captures, text: &str| Line::new(time(found, 1), time(found, 5), text);

    let mut lines: Vec<_> = rows
        .iter()
        .filter_map(|row| DIALOGUE.captures(row))
        .filter_map(|found| line(&found, &found[9]))
        .collect();
    let mut cues = rows.chunk_by(|_, next| !timed(next)).peekable();
    while let Some(cue) = cues.next() {
        let Some(found) = TIMING.captures(cue[0]) else { continue };
        let mut said = &cue[1..];
        // The next cue's number or name comes before its timing.
        let is_number = |row: &&str| row.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(last) =
            said.iter().rposition(|row| !row.is_empty()).filter(|last| *last > 0 && cues.peek().is_some())
            && (is_number(&said[last]) || (last + 1 == said.len() && said[last - 1].is_empty()))
        {
            said = &said[..last];
        }
        let blocks = said.split(|row| row.is_empty()).filter(|block| !block.is_empty()).enumerate();
        let spoken = blocks.filter(|(at, block)| *at == 0 || !block[0].starts_with("NOTE"));
        lines.extend(line(&found, &spoken.map(|(_, block)| block.join(" ")).collect::<Vec<_>>().join(" ")));
    }
    let is_silent = rows.iter().all(|row| row.is_empty() || row.starts_with("WEBVTT"))
        || rows.iter().any(|row| timed(row));
    if lines.is_empty() && !is_silent { Err("it has no cue in SRT, WebVTT or ASS") } else { Ok(lines) }
}

/// From four groups, of which the hours and the fraction may be missing.
fn time(found: &Captures, first: usize) -> Seconds {
    let digits = |at: usize| found.get(first + at).map_or("0", |it| it.as_str());
    let number = |at: usize| digits(at).parse::<f64>().unwrap_or_default();
    Seconds(
        3600.0 * number(0) + 60.0 * number(1) + number(2) + number(3) / 10_f64.powi(digits(3).len() as i32),
    )
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SRT: &str = "1\n00:00:01,500 --> 00:00:03,000\n<i>Fish &amp; chips,</i>\ncafé\n\n2\n01:00:04,000 --> 01:00:05,250\n{\\an8}42\n";
    const VTT: &str = "WEBVTT - title\n\nNOTE made up\n\nfirst\n00:01.500 --> 00:03.000 align:left\n<v Ann>Fish &amp; <00:02.000>chips, café\n\nNOTE\nnot said\n\nsecond\n1:00:04.000 --> 1:00:05.250\n42";
    const ASS: &str = "[Events]\nFormat: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text\nDialogue: 0,0:00:01.50,0:00:03.00,Default,,0,0,0,,{\\i1}Fish & chips,\\Ncafé\nComment: 0,0:00:01.50,0:00:03.00,Default,,0,0,0,,no\nDialogue: 0,1:00:04.00,1:00:05.25,Default,,0,0,0,,{\\p1}m 0 0 l 9 9{\\p0}42";

    #[test]
    fn every_format_gives_the_same_lines_however_it_was_saved() {
        let line =
            |start, end, text: &str| Line { start: Seconds(start), end: Seconds(end), text: text.to_owned() };
        let expected = Ok(vec![line(1.5, 3.0, "Fish & chips, café"), line(3604.0, 3605.25, "42")]);
        for text in [SRT, VTT, ASS] {
            let utf_16: Vec<u8> =
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!(parse(&utf_16), expected);
            for saved in [
                text.to_owned(),
                format!("\u{feff}{}", text.replace('\n', " \r\n")),
                text.replace('\n', "\r"),
            ] {
                assert_eq!(parse(saved.as_bytes()), expected, "{saved}");
            }
        }
        for saved in [
            SRT.replace('\n', "\n\n"),
            SRT.replace("\n\n", "\n"),
            SRT.nfd().collect(),
            format!("My film\n\n{SRT}"),
        ] {
            assert_eq!(parse(saved.as_bytes()), expected, "{saved}");
        }
        assert_eq!(
            (parse(b"WEBVTT\n"), parse(b"A transcript with no times").is_err()),
            (Ok(Vec::new()), true)
        );
    }

    #[test]
    fn fuzz_subtitles() {
        framesift_tests::fuzz::run(&[SRT, VTT, ASS], |input| drop(parse(input)));
    }
}
