//! Puts a camera's files on one timeline. Free of IO.
//!
//! A name gives a file's start only roughly, so files that follow on are joined end to start. A file
//! keeps the place that it first got, whatever comes and goes around it: an agent holds frames by
//! their instant. If a place must ever be given to other pictures, the camera gets a new version.

use framesift_proto::Seconds;
use serde::{Deserialize, Serialize};

/// A file is played at most this much faster, to make up for running past the next one's start.
const LEAST_RATE: f64 = 0.9;

/// Microseconds since 1970.
pub type Micros = i64;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The start that the name gave.
    pub named: Micros,
    pub start: Micros,
    /// The clock's seconds for each of the file's.
    pub rate: f64,
    /// Which of its camera's versions this holds under. Another served folder may give the file to another camera.
    pub epoch: i64,
}

impl Placement {
    pub fn at(self, in_file: Seconds) -> Micros {
        self.start + (in_file.0 * self.rate * 1e6).round() as Micros
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub named: Micros,
    pub is_precise: bool,
    pub duration: Seconds,
    pub known: Option<Placement>,
}

impl Candidate {
    /// Names are only right to the second.
    pub fn leaves_gap_after(&self, before: &Self) -> bool {
        (self.named - before.named) as f64 / 1e6 > before.duration.0 + 1.0
    }
}

/// Each file's place, or `None` for one that overlaps another too far to be the same camera's next.
/// Also whether every instant up to `frontier`, the furthest that was ever placed, still means what it did.
pub fn place(files: &[Candidate], epoch: i64, frontier: Micros) -> (Vec<Option<Placement>>, bool) {
    let (mut end, mut previous, mut is_stable) = (Micros::MIN / 2, Seconds(0.0), true);
    let each = files.iter().map(|file| {
        let known = file.known.filter(|known| known.epoch == epoch);
        let kept = known.filter(|known| known.named == file.named && known.start >= end);
        is_stable &= kept == known;
        // A file that is still being written will grow as long as the one before it.
        let expected = Candidate { duration: Seconds(file.duration.0.max(previous.0)), ..*file };
        let placement = kept.or_else(|| after(end, &expected, epoch))?;
        is_stable &= kept.is_some() || placement.start >= frontier;
        (end, previous) = (placement.at(file.duration), file.duration);
        Some(placement)
    });
    (each.collect(), is_stable)
}

fn after(
    end: Micros,
    &Candidate { named, is_precise, duration, .. }: &Candidate,
    epoch: i64,
) -> Option<Placement> {
    let (late, vagueness) = ((end - named) as f64 / 1e6, if is_precise { 0.1 } else { 1.0 });
    let (start, rate) = match late {
        _ if late <= -vagueness => (named, 1.0),
        _ if late < vagueness => (end, 1.0),
        _ if late < (duration.0 / 10.0).max(3.0).min(duration.0 / 2.0) => {
            (end, LEAST_RATE.max(1.0 - late / duration.0))
        }
        _ => return None,
    };
    Some(Placement { named, start, rate, epoch })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(files: &[(i64, f64)]) -> Vec<Candidate> {
        files
            .iter()
            .map(|&(named, duration)| Candidate {
                named: named * 1_000_000,
                is_precise: false,
                duration: Seconds(duration),
                known: None,
            })
            .collect()
    }

    fn starts(placements: &[Option<Placement>]) -> Vec<Option<f64>> {
        placements.iter().map(|placement| placement.map(|placement| placement.start as f64 / 1e6)).collect()
    }

    #[test]
    fn files_join_up_and_real_gaps_and_duplicates_stay_apart() {
        let (placed, _) = place(&files(&[(0, 10.4), (10, 9.3), (20, 10.0), (21, 10.0), (60, 10.0)]), 0, 0);
        assert_eq!(starts(&placed), [Some(0.0), Some(10.4), Some(19.7), None, Some(60.0)]);
    }

    #[test]
    fn files_that_each_run_over_lose_no_frame_and_do_not_drift() {
        let dashcam: Vec<_> = (0..100).map(|minute| (60 * minute, 61.0)).collect();
        assert_eq!(starts(&place(&files(&dashcam), 0, 0).0)[99], Some(99.0 * 60.0 + 1.0));
    }

    #[test]
    fn deleting_and_adding_move_nothing_and_replacing_is_noticed() {
        let mut all = files(&[(0, 10.4), (10, 10.0), (20, 10.0)]);
        all[1].known = place(&all[..2], 0, 0).0[1];
        let (placed, is_stable) = place(&all[1..], 0, 20_400_000);
        assert_eq!((starts(&placed), is_stable), (vec![Some(10.4), Some(20.4)], true));
        assert!(!place(&all, 0, 20_400_000).1);
    }

    #[test]
    fn a_file_that_grows_over_the_next_is_noticed() {
        let mut all = files(&[(0, 30.0), (40, 60.0)]);
        let (placed, _) = place(&all, 0, 0);
        (all[0].known, all[1].known, all[0].duration) = (placed[0], placed[1], Seconds(100.0));
        assert!(!place(&all, 0, 100_000_000).1);
    }
}
