//! Finds where one take gives way to another. Free of IO.
//!
//! Pictures are a sixth of a second apart, so fast motion changes them as much as a cut does. A cut is a
//! step that no shift of blocks explains, and that stands out from the steps beside it.

use std::collections::VecDeque;

use framesift_proto::{Area, Millis};
use serde::{Deserialize, Serialize};

use super::scene::Thumbnail;

const COLUMNS: usize = Area::COLUMNS as usize / 2;
const ROWS: usize = Area::ROWS as usize / 2;
const BLOCK: [usize; 2] = [8, 6];
/// In cells, each way: a tenth of the picture's width.
const REACH: usize = 6;
/// Pictures whose mean difference is under this many levels are not searched for motion.
const QUIET: f32 = 3.0;
/// As a share of the contrast: what stays unexplained across a cut, and across one between still takes.
const UNLIKE: f32 = 0.42;
const UNLIKE_AT_REST: f32 = 0.3;
/// A dissolve is looked for over so many pictures: about a second.
const DISSOLVE: usize = 7;

/// The stored state of a stretch has this, so a change to it needs a migration there.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cutter {
    recent: VecDeque<(Millis, Sketch)>,
    /// Between the last four pictures.
    steps: [Step; 3],
    last_cut: Option<Millis>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sketch(Vec<u8>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Step {
    unexplained: f32,
    /// How far the histogram moved, in levels. Motion leaves it alone.
    relit: f32,
}

impl Cutter {
    /// Takes the next picture. A cut is told one picture late, and a dissolve once it is over.
    pub fn see(&mut self, picture: &Thumbnail, now: Millis) -> Option<Millis> {
        let sketch = Sketch::of(picture);
        let step = self.recent.back().map(|(_, before)| before.step_to(&sketch)).unwrap_or_default();
        self.steps = [self.steps[1], self.steps[2], step];
        self.recent.drain(..(self.recent.len() + 1).saturating_sub(DISSOLVE));
        self.recent.push_back((now, sketch));
        let cut = self.hard_cut().or_else(|| self.dissolve())?;
        self.last_cut = Some(cut);
        Some(cut)
    }

    fn hard_cut(&self) -> Option<Millis> {
        let ([before, size, after], step) = (self.steps.map(Step::size), self.steps[1]);
        let stands_out = step.unexplained > UNLIKE && size > 2.0 * before.min(after);
        let stands_alone =
            step.unexplained + step.relit / 100.0 > UNLIKE_AT_REST && size > 5.0 * before.max(after);
        let first = self.recent.len().checked_sub(3)?;
        (size > before && size >= after && (stands_out || stands_alone))
            .then(|| self.recent[first].0.midpoint(self.recent[first + 1].0))
    }

    fn dissolve(&self) -> Option<Millis> {
        let ((start, first), (at, middle), (_, last)) =
            (self.recent.front()?, self.recent.get(DISSOLVE / 2)?, self.recent.get(DISSOLVE - 1)?);
        let blend = Sketch(first.0.iter().zip(&last.0).map(|(one, other)| one.midpoint(*other)).collect());
        let is_blend = blend.distance(middle) < 0.25 * first.distance(last);
        (is_blend && self.last_cut.is_none_or(|cut| cut < *start) && first.step_to(last).unexplained > UNLIKE)
            .then_some(*at)
    }
}

impl Step {
    fn size(self) -> f32 {
        ((self.unexplained + 0.02) * self.relit).sqrt()
    }
}

impl Sketch {
    fn of(picture: &Thumbnail) -> Self {
        let rows = picture.as_chunks::<{ 2 * COLUMNS }>().0.as_chunks::<2>().0.iter();
        let cells =
            rows.flat_map(|[upper, lower]| upper.as_chunks::<2>().0.iter().zip(lower.as_chunks::<2>().0));
        Self(
            cells
                .map(|(upper, lower)| upper[0].midpoint(upper[1]).midpoint(lower[0].midpoint(lower[1])))
                .collect(),
        )
    }

    fn distance(&self, other: &Self) -> f32 {
        let each = self.0.iter().zip(&other.0).map(|(one, other)| u32::from(one.abs_diff(*other)));
        each.fold(0, u32::wrapping_add) as f32 / self.0.len() as f32
    }

    fn step_to(&self, next: &Self) -> Step {
        let mut surplus = [0_i32; 256];
        for (one, other) in self.0.iter().zip(&next.0) {
            surplus[usize::from(*one)] += 1;
            surplus[usize::from(*other)] -= 1;
        }
        let (_, moved) =
            surplus.iter().fold((0, 0), |(held, moved), more| (held + more, moved + (held + more).abs()));
        let unexplained = if self.distance(next) < QUIET { 0.0 } else { self.unexplained_in(next) };
        Step { unexplained, relit: moved as f32 / self.0.len() as f32 }
    }

    /// About their mean and in units of their contrast, so that a flash or a change of exposure counts for little.
    fn levels(&self) -> Vec<f32> {
        let mean = self.distance(&Self(vec![0; self.0.len()]));
        let contrast = self.distance(&Self(vec![mean as u8; self.0.len()])) + 8.0;
        self.0.iter().map(|level| (f32::from(*level) - mean) / contrast).collect()
    }

    /// The mean difference that is left once each block of `next` is laid where it fits best.
    fn unexplained_in(&self, next: &Self) -> f32 {
        let (before, after) = (self.levels(), next.levels());
        let within = |at: usize, count: usize| at.saturating_sub(REACH).min(count - 1);
        let padded: [[f32; COLUMNS + 2 * REACH]; ROWS + 2 * REACH] = std::array::from_fn(|row| {
            std::array::from_fn(|column| before[within(row, ROWS) * COLUMNS + within(column, COLUMNS)])
        });
        let mut total = 0.0;
        for (band, rows) in after.as_chunks::<COLUMNS>().0.chunks(BLOCK[1]).enumerate() {
            let mut best = [f32::MAX; COLUMNS / BLOCK[0]];
            for (down, across) in
                (0..=2 * REACH).flat_map(|down| (0..=2 * REACH).map(move |across| (down, across)))
            {
                let mut sums = [0.0; COLUMNS];
                for (row, shifted) in rows.iter().zip(&padded[band * BLOCK[1] + down..]) {
                    let cells = sums.iter_mut().zip(row).zip(&shifted[across..]);
                    cells.for_each(|((sum, one), other)| *sum += (one - other).abs());
                }
                let blocks = best.iter_mut().zip(sums.as_chunks::<{ BLOCK[0] }>().0);
                blocks.for_each(|(best, block)| *best = best.min(block.iter().sum()));
            }
            total += best.iter().sum::<f32>();
        }
        total / after.len() as f32
    }
}
