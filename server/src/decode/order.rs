//! Which packet is which frame, and when it is shown. Free of IO.

use framesift_proto::{FrameIndex, Seconds};

use super::MAX_DELAY;
use crate::frame_table::{Entrance, PacketIndex, Place};

/// What the container says about a packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct PacketFacts {
    pub place: Place,
    pub duration: i64,
    pub is_key: bool,
    /// An edit list leaves it out, though later pictures may need it.
    pub is_hidden: bool,
}

fn numbered(packets: &[PacketFacts]) -> impl Iterator<Item = (PacketIndex, &PacketFacts)> {
    (0..).map(PacketIndex).zip(packets)
}

/// Display order by timestamp, unless the timestamps are missing, repeat or start again.
pub fn by_timestamps(packets: &[PacketFacts]) -> Option<Vec<PacketIndex>> {
    let mut stamped: Vec<_> =
        numbered(packets).map(|(index, packet)| Some((packet.place.pts?, index))).collect::<Option<_>>()?;
    stamped.sort_unstable();
    let distinct = stamped.windows(2).all(|pair| pair[0].0 < pair[1].0);
    let local = (0..).zip(&stamped).all(|(shown, (_, index))| index.0.abs_diff(shown) <= MAX_DELAY);
    let continuous = packets.iter().filter_map(|packet| packet.place.dts).is_sorted();
    let shown =
        stamped.into_iter().map(|(_, index)| index).filter(|index| !packets[index.0 as usize].is_hidden);
    (distinct && local && continuous).then(|| shown.collect())
}

/// Corrects the start of `expected` by the pictures that a decoder really gave, since a stream may
/// begin with packets that it cannot decode. `None` if they came in another order.
pub fn with_opening(expected: &[PacketIndex], opening: &[PacketIndex]) -> Option<Vec<PacketIndex>> {
    let mut rest = expected.iter();
    let in_order = opening.iter().all(|decoded| rest.any(|packet| packet == decoded));
    in_order.then(|| opening.iter().chain(rest).copied().collect())
}

pub fn entrances(packets: &[PacketFacts], frames: &[PacketIndex]) -> Vec<Entrance> {
    // Each packet's own frame; for one that has none, the first frame of any later packet.
    let mut first_frames = vec![None; packets.len()];
    for (frame, packet) in frames.iter().enumerate().rev() {
        first_frames[packet.0 as usize] = Some(frame);
    }
    let mut earliest_later = frames.len();
    for first in first_frames.iter_mut().rev() {
        earliest_later = earliest_later.min(*first.get_or_insert(earliest_later));
    }
    let keys = numbered(packets).filter(|(index, packet)| packet.is_key || index.0 == 0);
    keys.map(|(packet, facts)| {
        let first_frame = FrameIndex(first_frames[packet.0 as usize].unwrap_or(frames.len()) as u64);
        Entrance { packet, first_frame, place: facts.place }
    })
    .collect()
}

/// When each frame starts, from 0, and then when the last one ends. Where timestamps are missing or
/// do not advance, a frame follows the one before it by `usual`.
pub fn times(packets: &[PacketFacts], frames: &[PacketIndex], tick: Seconds, usual: Seconds) -> Vec<Seconds> {
    let mut stamped = frames.to_vec();
    // Timestamps that never go back give the decode order; the n-th of them is the n-th picture's.
    let in_decode_order = packets.iter().filter_map(|packet| packet.place.pts).is_sorted();
    if in_decode_order {
        stamped.sort_unstable();
    }
    let mut times: Vec<Seconds> = Vec::with_capacity(frames.len() + 1);
    let mut origin: Option<(i64, Seconds)> = None;
    for packet in &stamped {
        let place = packets[packet.0 as usize].place;
        let stamp = if in_decode_order { place.pts.or(place.dts) } else { place.pts };
        let claimed =
            stamp.zip(origin).map(|(stamp, (zero, at))| at + Seconds((stamp as f64 - zero as f64) * tick.0));
        let time = claimed.filter(|time| Some(time) > times.last()).unwrap_or_else(|| {
            let time = times.last().map_or(Seconds(0.0), |last| *last + usual);
            origin = stamp.map(|stamp| (stamp, time)).or(origin);
            time
        });
        times.push(time);
    }
    let stated = stamped.last().map(|packet| Seconds(packets[packet.0 as usize].duration as f64 * tick.0));
    let last_lasts = match times[..] {
        [.., before, last] => last - before,
        _ => stated.filter(|stated| stated.0 > 0.0).unwrap_or(usual),
    };
    times.extend(times.last().map(|last| *last + last_lasts));
    times
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packets(stamps: &[i64]) -> Vec<PacketFacts> {
        stamps
            .iter()
            .map(|pts| PacketFacts {
                place: Place { pts: Some(*pts), ..Place::default() },
                ..PacketFacts::default()
            })
            .collect()
    }

    #[test]
    fn repeated_timestamps_give_no_order() {
        assert_eq!(by_timestamps(&packets(&[0, 3, 1, 2])), Some([0, 2, 3, 1].map(PacketIndex).to_vec()));
        assert_eq!(by_timestamps(&packets(&[0, 1, 0, 1])), None);
    }

    #[test]
    fn time_runs_on_when_timestamps_start_again() {
        let frames = [0, 1, 2, 3, 4].map(PacketIndex);
        let times = times(&packets(&[90, 92, 94, 0, 4]), &frames, Seconds(0.5), Seconds(1.0));
        assert_eq!(times, [0.0, 1.0, 2.0, 3.0, 5.0, 7.0].map(Seconds));
    }
}
