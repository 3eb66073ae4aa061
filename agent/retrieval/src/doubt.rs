//! A shot's score from its frames', and which shots are worth another frame.

use crate::fusion::Entry;

/// A key frame and four more.
pub const MOST_FRAMES: u32 = 5;
/// Where they lie in a shot, as shares of its length.
pub const PLACES: [f64; MOST_FRAMES as usize] = [0.5, 0.15, 0.85, 0.33, 0.67];
/// In logits: how much the frames of one shot usually differ.
const USUAL_SPREAD: f32 = 1.5;
/// Nobody reads further than this with care.
const HEAD: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Pool {
    /// The mean of its frames' scores
    Mean,
    /// Its best frame's score
    #[default]
    Max,
}

/// The scores of a shot's frames, in logits above the score from which a thing counts as present.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scores {
    count: u32,
    sum: f32,
    squares: f32,
    highest: Option<f32>,
}

impl Scores {
    /// Returns whether it is the highest so far.
    pub fn add(&mut self, score: f32) -> bool {
        (self.count, self.sum, self.squares) =
            (self.count + 1, self.sum + score, self.squares + score * score);
        let is_highest = self.highest.is_none_or(|highest| score > highest);
        self.highest = if is_highest { Some(score) } else { self.highest };
        is_highest
    }

    pub fn pooled(&self, pool: Pool) -> Option<f32> {
        self.highest.map(|highest| if pool == Pool::Max { highest } else { self.sum / self.count as f32 })
    }

    /// How far more frames may yet move it.
    fn error(&self) -> f32 {
        let count = self.count.max(1) as f32;
        ((USUAL_SPREAD.powi(2) + (self.squares - self.sum * self.sum / count).max(0.0)) / count / count)
            .sqrt()
    }
}

/// The shots of a list whose place another frame may well change, where it matters most first.
/// `scores` gives `None` for a shot that has no frame left to look at.
pub fn in_doubt<'a>(list: &[Entry], scores: impl Fn(usize) -> Option<&'a Scores>) -> Vec<usize> {
    let Some(&(_, top)) = list.first() else { return Vec::new() };
    // What is near the top, or may be present, competes for the head of the list.
    let bar = top.min(0.0).max(list.get(HEAD).map_or(f32::MIN, |(_, score)| *score));
    let doubt = |(rank, &(shot, score)): (usize, &Entry)| {
        let (own, neighbours) = (scores(shot)?, [rank.wrapping_sub(1), rank + 1].map(|at| list.get(at)));
        let error = own.error();
        let may_swap = neighbours.into_iter().flatten().any(|(_, other)| (other - score).abs() < error);
        // Among shots that plainly show it, the order is of little use.
        let is_near_bar = (score - bar).abs() < 2.0 * error && score < 2.0 * USUAL_SPREAD;
        (own.count < MOST_FRAMES && may_swap && is_near_bar).then_some((shot, error / (rank + 5) as f32))
    };
    crate::best(list.iter().enumerate().filter_map(doubt))
        .into_iter()
        .take(HEAD)
        .map(|(shot, _)| shot)
        .collect()
}
