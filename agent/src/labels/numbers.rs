//! Numbers as spreadsheets write them, in any locale.

use super::sheet::Cell;

/// Whether any of these numbers is bare digits, which shows that none is padded with decimals.
pub fn any_bare(cells: &[Cell]) -> bool {
    cells.iter().any(|cell| cell.text.parse::<u64>().is_ok())
}

/// Frames are whole, so a mark before three digits groups thousands. If they are all zero, that takes
/// a column with `bare` numbers to tell.
pub fn whole(cell: Cell, bare: bool) -> anyhow::Result<u64> {
    let text = ungrouped(cell.text);
    let decimal = match decimal_mark(&text) {
        Mark::Decimal(mark) => mark,
        Mark::Either(_) if text.ends_with("000") && !bare => {
            return Err(cell.error("could be in thousands or have decimals; write it in plain digits"));
        }
        Mark::Either(mark) => other(mark),
        Mark::None => '.',
    };
    let number = parse(&text, decimal).filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number.map(|number| number as u64).ok_or_else(|| cell.error("is not a whole number from 0 up"))
}

/// Reads numbers that were written together, so that the plain ones say what the doubtful ones mean.
pub fn decimals(cells: &[Cell]) -> anyhow::Result<Vec<f64>> {
    let marks = || cells.iter().map(|cell| decimal_mark(&ungrouped(cell.text)));
    let shown = marks().find_map(|mark| if let Mark::Decimal(mark) = mark { Some(mark) } else { None });
    let read = |(cell, mark): (&Cell, Mark)| {
        let decimal = match (mark, shown) {
            (Mark::Decimal(mark), _) | (_, Some(mark)) => mark,
            (Mark::Either(','), None) => {
                return Err(
                    cell.error("could be in thousands or have decimals; write it with a decimal point")
                );
            }
            (_, None) => '.',
        };
        parse(&ungrouped(cell.text), decimal).ok_or_else(|| cell.error("is not a number"))
    };
    cells.iter().zip(marks()).map(read).collect()
}

#[derive(Clone, Copy)]
enum Mark {
    None,
    Decimal(char),
    /// As in `1,234`.
    Either(char),
}

fn decimal_mark(text: &str) -> Mark {
    let Some(at) = text.rfind(['.', ',']) else { return Mark::None };
    let (before, mark, after) =
        (text[..at].trim_start_matches(['-', '+']), text.as_bytes()[at] as char, &text[at + 1..]);
    let could_group = (1..=3).contains(&before.len())
        && !before.starts_with('0')
        && after.len() == 3
        && after.bytes().all(|byte| byte.is_ascii_digit());
    match before.contains(mark) {
        true => Mark::Decimal(other(mark)),
        false if could_group => Mark::Either(mark),
        false => Mark::Decimal(mark),
    }
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// Without the spaces and apostrophes that group digits or an `s` for seconds, and with a plain minus.
fn ungrouped(text: &str) -> String {
    text.trim_end_matches('s')
        .replace(|letter: char| letter.is_whitespace() || "'’".contains(letter), "")
        .replace('−', "-")
}

fn parse(text: &str, decimal: char) -> Option<f64> {
    let mut groups = text.split(decimal).next()?.split(other(decimal)).skip(1);
    let number: f64 = text.replace(other(decimal), "").replace(decimal, ".").parse().ok()?;
    (number.is_finite() && groups.all(|group| group.len() == 3)).then_some(number)
}
