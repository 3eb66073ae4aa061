//! Decodes samples and shows them to a watcher.

use std::sync::Arc;
use std::time::Instant;

use framesift_proto::track::Mover;
use framesift_proto::{Area, Millis, Problem, ProblemKind, Size, Track};
use image::DynamicImage;
use tokio_util::sync::CancellationToken;

use super::archive::Stretch;
use super::scene::Thumbnail;
use super::watcher::Watcher;
use crate::catalogue::{Negative, Sample};
use crate::decode::Pass;
use crate::frame_table::Deadline;
use crate::quarantine::Quarantine;
use crate::render;

const GRID: Size = Size { width: Area::COLUMNS as u32, height: Area::ROWS as u32 };

/// All that the decoding thread is lent.
pub struct Bench {
    pub stretch: Stretch,
    pub pass: Pass,
    pub changes: Track,
    pub cuts: Vec<Millis>,
    pub quarantine: Arc<Quarantine>,
    pub stop: CancellationToken,
    pub keyframes_only: bool,
}

impl Bench {
    /// Takes at least one of the samples, and stops at `until`. It blocks. A failure that may pass stops it too, unless it `gives_up`.
    pub fn go_through(&mut self, samples: &[Sample], until: Instant, gives_up: bool) -> Result<(), Problem> {
        for sample in samples {
            let thumbnail = self.thumbnail(sample);
            let Stretch { covers, watcher, cutter, .. } = &mut self.stretch;
            self.cuts.extend(thumbnail.as_ref().ok().and_then(|picture| cutter.see(picture, sample.at)));
            let covered = covers.end..sample.at + Millis(1);
            match (thumbnail, watcher.as_mut()) {
                (Ok(picture), Some(watcher)) => watcher.see(&picture, sample.at, &mut self.changes),
                (Ok(picture), None) => *watcher = Some(Watcher::new(&picture, sample.at, &mut self.changes)),
                (Err(problem), _) if problem.kind != ProblemKind::DamagedFrame && !gives_up => {
                    return Err(problem);
                }
                // Anything may have happened in a picture that cannot be seen.
                (Err(_), _) => {
                    let before = self
                        .changes
                        .movers
                        .pop_if(|last| *last == Mover::everywhere(last.start()..covered.start));
                    self.changes
                        .movers
                        .push(Mover::everywhere(before.map_or(covered.start, |it| it.start())..covered.end));
                }
            }
            covers.end = covered.end;
            if Instant::now() >= until || self.stop.is_cancelled() {
                break;
            }
        }
        Ok(())
    }

    fn thumbnail(&mut self, Sample { negative, in_source, .. }: &Sample) -> Result<Thumbnail, Problem> {
        let deadline = Deadline::for_one_frame(self.stop.clone());
        Ok(match negative {
            Negative::Still(still) => {
                DynamicImage::from(render::resize(still.picture()?, None, GRID)?).into_luma8()
            }
            Negative::InFile(file, table) => self.quarantine.watching(&file.source.identity(), || {
                self.pass.luma(&file.source, table, (*in_source, self.keyframes_only), GRID, &deadline)
            })?,
        })
    }
}
