//! Which frames a row of the labels covers. It may say so in clock times, frames and seconds at once.

use std::ops::Range;

use anyhow::{anyhow, ensure};
use framesift_proto::Seconds;

use super::sheet::{Cell, Sheet};
use super::{numbers, times};
use crate::footage::Video;
use crate::moment::Moment;

/// Of each pair of columns. A camera's frames and seconds shift when its oldest files go, so clock times come first.
pub const TITLES: [[&[&str]; 2]; 3] = [
    [&["start_time"], &["end_time", "end_s", "end_seconds", "end", "to"]],
    FRAMES,
    [&["start_s", "start_seconds", "start", "from"], &["end_s", "end_seconds", "end", "to", "end_time"]],
];
const FRAMES: [&[&str]; 2] = [&["first_frame", "start_frame"], &["last_frame", "end_frame"]];
/// Two pairs may differ by this, or by a frame, and still mean the same.
const ROUNDING: Seconds = Seconds(0.1);

pub struct Extents<'a>(Vec<Pair<'a>>);

struct Pair<'a> {
    /// The starts, and then the ends.
    cells: Vec<Cell<'a>>,
    unit: Unit,
}

enum Unit {
    Frames {
        bare: bool,
    },
    /// The error matters only to a row that has nothing else to go by.
    Times(anyhow::Result<Vec<Option<Moment>>>),
}

impl<'a> Extents<'a> {
    pub fn new(sheet: &'a Sheet) -> anyhow::Result<Self> {
        let mut pairs = Vec::new();
        for titles @ [start, end] in TITLES {
            let Some((starts, ends)) = sheet.column(start)?.zip(sheet.column(end)?) else { continue };
            let cells = [starts, ends].concat();
            let unit = match titles == FRAMES {
                true => Unit::Frames { bare: numbers::any_bare(&cells) },
                false => Unit::Times(times::read(&cells)),
            };
            pairs.push(Pair { cells, unit });
        }
        ensure!(
            !pairs.is_empty(),
            "it needs the columns first_frame and last_frame, start_s and end_s, or start_time and end_time"
        );
        Ok(Self(pairs))
    }

    /// By the first pair that the row fills in. If another disagrees, one was corrected, and there is no telling which.
    pub fn frames(&self, row: usize, video: &Video) -> anyhow::Result<Range<u64>> {
        let mut filled = self.0.iter().filter(|pair| !pair.cells[row].text.is_empty());
        let first = filled.next().ok_or_else(|| self.0[0].cells[row].error("is empty"))?;
        let (frames, slack) = (first.frames(row, video)?, (ROUNDING.0 / video.interval().0).ceil() as u64);
        for (other, its) in filled.filter_map(|other| Some((other, other.frames(row, video).ok()?))) {
            let differs = [its.start.abs_diff(frames.start) > slack, its.end.abs_diff(frames.end) > slack];
            let may_have_shifted =
                video.info.start_time.is_some() && (differs == [true; 2] || frames.start == 0);
            if let Some(end) = differs.iter().position(|differs| *differs).filter(|_| !may_have_shifted) {
                return Err(other.ends(row)[end].error(format_args!(
                    "disagrees with {}; correct both, or delete the columns that are out of date",
                    first.ends(row)[end].column
                )));
            }
        }
        Ok(frames)
    }
}

impl Pair<'_> {
    fn places(&self, row: usize) -> [usize; 2] {
        [row, self.cells.len() / 2 + row]
    }

    fn ends(&self, row: usize) -> [Cell<'_>; 2] {
        self.places(row).map(|at| self.cells[at])
    }

    fn frames(
        &self,
        row: usize,
        Video { info, timeline, first_frame, .. }: &Video,
    ) -> anyhow::Result<Range<u64>> {
        let [start, end] = self.ends(row);
        match &self.unit {
            Unit::Frames { bare } => {
                let (first, last) = (numbers::whole(start, *bare)?, numbers::whole(end, *bare)?);
                let searched = |number: u64| number.saturating_sub(first_frame.0).min(timeline.frames().0);
                match last {
                    _ if last < first => Err(end.error("is before the first")),
                    _ if last >= info.frames.0 => Err(end.error(format_args!(
                        "is past the end: {:?} has frames 0 to {}",
                        info.name,
                        info.frames.0 - 1
                    ))),
                    _ => Ok(searched(first)..searched(last + 1)),
                }
            }
            Unit::Times(moments) => {
                let moments = moments.as_ref().map_err(|error| anyhow!("{error}"))?;
                let [from, to] = self.places(row).map(|at| {
                    let time = moments[at].map_or(Err("is empty".to_owned()), |moment| moment.in_video(info));
                    time.map_err(|why| self.cells[at].error(why))
                });
                let (from, to) = (from?, to?);
                // A recorder deletes old footage, so a clock time may lie outside it.
                let is_outside = from.0 < 0.0 || from >= info.duration_s;
                match to {
                    _ if to <= from => Err(end.error("is not after the start")),
                    _ if is_outside && !matches!(moments[row], Some(Moment::Clock(_))) => Err(start.error(
                        format_args!("is outside {:?}, which lasts {} s", info.name, info.duration_s.0),
                    )),
                    _ => Ok(timeline.first_from(from).0..timeline.first_from(to).0),
                }
            }
        }
    }
}
