//! Which clips stay on the disk when another is to be made. Free of IO.

use framesift_proto::{ByteCount, MAX_CLIP_BYTES};

const MOST_KEPT: usize = 32;
const KEPT_BYTES: ByteCount = ByteCount(2 * MAX_CLIP_BYTES.0);

#[derive(Debug, PartialEq)]
pub struct Room {
    /// So many of the first clips stay.
    pub staying: usize,
    /// For the new one.
    pub most_bytes: ByteCount,
}

impl Room {
    /// Together they take at most half of what the disk has for them, since the ledger is there too.
    pub fn for_clip(expected: ByteCount, kept: &[ByteCount], free: ByteCount) -> Self {
        let in_all = ByteCount((free + kept.iter().copied().sum()).0 / 2).min(KEPT_BYTES);
        let most_bytes = in_all.min(MAX_CLIP_BYTES);
        let mut taken = expected.min(most_bytes);
        let fitting = kept.iter().take(MOST_KEPT - 1).take_while(|bytes| {
            taken += **bytes;
            taken <= in_all
        });
        Self { staying: fitting.count(), most_bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clips_go_until_the_new_one_fits_and_no_further() {
        let megabytes = |count: u64| ByteCount(count * 1_000_000);
        for (expected, kept, free, staying, most) in [
            (1, vec![1; 32], 9000, 31, 1000),
            (800, vec![600; 3], 9000, 2, 1000),
            (801, vec![600; 3], 9000, 1, 1000),
            (50_000, vec![400; 3], 9000, 2, 1000),
            (100, vec![100; 3], 300, 2, 300),
            (1, vec![], 0, 0, 0),
        ] {
            let kept: Vec<_> = kept.into_iter().map(megabytes).collect();
            let room = Room::for_clip(megabytes(expected), &kept, megabytes(free));
            assert_eq!(room, Room { staying, most_bytes: megabytes(most) }, "{expected} MB");
        }
    }
}
