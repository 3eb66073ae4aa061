//! A table as spreadsheets save it: any usual separator, titles above the header, empty rows.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use csv::{ReaderBuilder, StringRecord, Trim};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header is looked for in this many rows.
const HEADER_WITHIN: usize = 50;
const MAX_BYTES: u64 = 500_000_000;

pub struct Sheet {
    header: Vec<String>,
    rows: Vec<StringRecord>,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    line: u64,
    pub column: &'a str,
}

impl Cell<'_> {
    pub fn error(self, why: impl std::fmt::Display) -> anyhow::Error {
        anyhow::anyhow!("line {}: {} {:?} {why}", self.line, self.column, self.text)
    }
}

/// Of a file that may be gzipped.
pub fn text(path: &Path) -> anyhow::Result<String> {
    let file = std::fs::File::open(path)?;
    let is_gzip = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let source: Box<dyn Read> =
        if is_gzip { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than the limit of {} MB", MAX_BYTES / 1_000_000);
    ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a workbook; save it as CSV");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

impl Sheet {
    /// The header is the first row with a column of one of the `key` names, and another beside it.
    pub fn read(path: &Path, key: &[&str]) -> anyhow::Result<Self> {
        Self::parse(&text(path)?, key)
    }

    pub fn parse(text: &str, key: &[&str]) -> anyhow::Result<Self> {
        for separator in SEPARATORS {
            let reader = ReaderBuilder::new()
                .delimiter(separator)
                .has_headers(false)
                .flexible(true)
                .trim(Trim::All)
                .from_reader(text.as_bytes());
            let mut records = reader.into_records();
            let titles = records
                .by_ref()
                .take(HEADER_WITHIN)
                .flatten()
                .map(|row| row.iter().map(column_name).collect::<Vec<_>>());
            let is_header = |titles: &Vec<String>| {
                titles.iter().filter(|title| !title.is_empty()).count() > 2
                    && titles.iter().any(|title| key.contains(&title.as_str()))
            };
            let Some(header) = titles.into_iter().find(is_header) else { continue };

            let mut rows = Vec::new();
            for row in records {
                let row = row?;
                // A header comes again where two files were joined.
                let is_header = row.get(0).is_some_and(|first| column_name(first) == header[0])
                    && row.iter().map(column_name).eq(header.iter().cloned());
                if is_header || row.iter().all(str::is_empty) || row[0].starts_with("# ") {
                    continue;
                }
                if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
                    bail!(
                        "line {} has more cells than the header; quote a cell that holds a `{}`",
                        line(&row),
                        separator as char
                    );
                }
                rows.push(row);
            }
            return Ok(Self { header, rows });
        }
        bail!("it has no header row with a `{}` column and two more", key[0])
    }

    pub fn titles(&self) -> impl Iterator<Item = &str> {
        self.header.iter().map(String::as_str).filter(|title| !title.is_empty())
    }

    /// The cells under the first of these names that the header has.
    pub fn column(&self, names: &[&str]) -> anyhow::Result<Option<Vec<Cell<'_>>>> {
        let Some(at) = names.iter().find_map(|name| self.header.iter().position(|title| title == name))
        else {
            return Ok(None);
        };
        let column = self.header[at].as_str();
        ensure!(
            self.header.iter().filter(|title| *title == column).count() == 1,
            "it has two columns named `{column}`"
        );
        Ok(Some(
            self.rows
                .iter()
                .map(|row| Cell { text: row.get(at).unwrap_or_default(), line: line(row), column })
                .collect(),
        ))
    }

    pub fn required(&self, names: &[&str]) -> anyhow::Result<Vec<Cell<'_>>> {
        self.column(names)?.with_context(|| format!("it has no `{}` column", names[0]))
    }
}

fn line(row: &StringRecord) -> u64 {
    row.position().map_or(0, csv::Position::line)
}

/// `first_frame` for `First Frame` or `firstFrame`, and `start_s` for `Start (s)`.
fn column_name(title: &str) -> String {
    let mut spaced = String::new();
    for letter in title.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
        .to_lowercase()
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}
