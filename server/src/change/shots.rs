//! From cuts and movers to shots. Free of IO.

use std::ops::Range;

use framesift_proto::track::{merged, uncovered};
use framesift_proto::{Millis, Shots, Track};

/// A take this short is one shot, whatever moves in it.
const SHORT_TAKE: Millis = Millis(12_000);
/// Movers this near each other in time are one burst.
const LULL: Millis = Millis(1000);
/// A take is a fixed camera's if nothing moves for this part of it.
const QUIET_DIVISOR: i64 = 5;

/// `cuts` ascends, and `gaps` are where nothing was recorded.
pub fn shots(window: &Range<Millis>, cuts: &[Millis], track: Track, gaps: Vec<Range<Millis>>) -> Shots {
    let bursts = merged(track.movers.iter().map(|mover| mover.start()..mover.end()).collect(), LULL);
    let ends = cuts.iter().map(|cut| *cut..*cut).chain(gaps).chain(track.untracked.iter().cloned());
    let takes = uncovered(window, merged(ends.collect(), Millis(0)));
    let shots = takes.into_iter().flat_map(|take| of_take(take, &bursts)).collect();
    Shots { shots, untracked: track.untracked, next_ms: None }
}

fn of_take(take: Range<Millis>, bursts: &[Range<Millis>]) -> Vec<Range<Millis>> {
    let length = |stretch: &Range<Millis>| (stretch.end - stretch.start).0;
    let near = bursts[bursts.partition_point(|burst| burst.end <= take.start)..].iter();
    let inside = near.take_while(|burst| burst.start < take.end);
    let inside = inside.map(|burst| burst.start.max(take.start)..burst.end.min(take.end));
    let quiet = uncovered(&take, inside.clone());
    if length(&take) <= SHORT_TAKE.0 || QUIET_DIVISOR * quiet.iter().map(length).sum::<i64>() < length(&take)
    {
        return Shots::parts(take).collect();
    }
    // The scene at rest can be a topic too, and one shot tells it.
    let at_rest = quiet.into_iter().max_by_key(length);
    let mut shots: Vec<_> =
        inside.filter(|burst| !burst.is_empty()).flat_map(Shots::parts).chain(at_rest).collect();
    shots.sort_by_key(|shot| shot.start);
    shots
}

#[cfg(test)]
mod tests {
    use framesift_proto::track::Mover;

    use super::*;

    fn seconds(cuts: &[i64], movers: &[[i64; 2]], untracked: &[[i64; 2]]) -> Vec<[i64; 2]> {
        let during = |[from, to]: &[i64; 2]| Millis(from * 1000)..Millis(to * 1000);
        let movers = movers.iter().map(|it| Mover::everywhere(during(it))).collect();
        let track = Track { movers, untracked: untracked.iter().map(during).collect(), ..Track::default() };
        let cuts: Vec<_> = cuts.iter().map(|cut| Millis(cut * 1000)).collect();
        let found = shots(&during(&[0, 60]), &cuts, track, Vec::new()).shots;
        found.iter().map(|it| [it.start.0 / 1000, it.end.0 / 1000]).collect()
    }

    #[test]
    fn takes_lie_between_cuts_and_long_ones_are_divided() {
        assert_eq!(
            seconds(&[4, 10], &[[5, 6], [9, 60]], &[]),
            [[0, 4], [4, 10], [10, 20], [20, 40], [40, 60]]
        );
    }

    #[test]
    fn a_fixed_camera_has_its_bursts_and_one_shot_at_rest() {
        let found = seconds(&[], &[[5, 8], [7, 10], [30, 33]], &[[45, 60]]);
        assert_eq!(found, [[5, 10], [10, 30], [30, 33]]);
    }
}
