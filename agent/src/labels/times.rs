//! Times as people write them: from the start of a video, or by the clock.

use framesift_proto::Seconds;

use super::numbers;
use super::sheet::Cell;
use crate::moment::{DateOrder, Moment};

/// Reads times that were written together, so that the plain ones say what the doubtful ones mean. An empty cell has none.
pub fn read(cells: &[Cell]) -> anyhow::Result<Vec<Option<Moment>>> {
    let is_number = |cell: &&Cell| {
        !cell.text.is_empty() && !cell.text.contains([':', '/']) && cell.text.matches('-').count() < 2
    };
    let mut seconds =
        numbers::decimals(&cells.iter().filter(is_number).copied().collect::<Vec<_>>())?.into_iter();
    let order = cells.iter().find_map(|cell| DateOrder::shown_by(cell.text));
    let read = |cell: &Cell| match is_number(&cell).then(|| seconds.next()).flatten() {
        Some(seconds) => Ok(Some(Moment::Elapsed(Seconds(seconds)))),
        None if cell.text.is_empty() => Ok(None),
        None => Moment::parse(cell.text, order).map(Some).map_err(|why| cell.error(why)),
    };
    cells.iter().map(read).collect()
}
