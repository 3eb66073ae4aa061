//! Sums over many frames from a few of them.

/// How a run of frames is cut into panels: short ones at its ends, where belief changes fastest,
/// and geometrically longer ones inward. So a run costs the logarithm of its length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grain {
    pub smallest: u64,
    /// A panel's length over its distance from the nearer end.
    pub growth: f64,
}

impl Grain {
    pub const EVERY_FRAME: Self = Self { smallest: 2, growth: 0.0 };

    /// Calls `visit(offset, weight)` for frames that stand for all of `0..length`, in no set order.
    pub fn sample(self, length: u64, mut visit: impl FnMut(u64, f64)) {
        let mut covered = 0;
        loop {
            let (left, size) =
                (length - 2 * covered, self.smallest.max((covered as f64 * self.growth) as u64));
            if left <= size {
                return gauss(covered, left, &mut visit);
            }
            let size = size.min(left / 2);
            gauss(covered, size, &mut visit);
            gauss(length - covered - size, size, &mut visit);
            covered += size;
        }
    }

    /// The same frames, ascending.
    pub fn offsets(self, length: u64) -> Vec<u64> {
        let mut offsets = Vec::new();
        self.sample(length, |offset, _| offsets.push(offset));
        offsets.sort_unstable();
        offsets
    }
}

/// The two-point Gauss rule, moved to whole frames: one standard deviation either side of the mean.
fn gauss(start: u64, size: u64, visit: &mut impl FnMut(u64, f64)) {
    let count = size as f64;
    match size {
        0 => {}
        1 => visit(start, 1.0),
        _ => {
            let inset = ((count - 1.0) / 2.0 - ((count * count - 1.0) / 12.0).sqrt() + 0.5) as u64;
            visit(start + inset, count / 2.0);
            visit(start + size - 1 - inset, count / 2.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_finest_grain_visits_every_frame_once() {
        for length in 0..40 {
            assert_eq!(Grain::EVERY_FRAME.offsets(length), (0..length).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_million_frames_of_decay_are_summed_from_a_hundred() {
        let (mut sum, mut visits) = (0.0, 0);
        Grain { smallest: 2, growth: 0.7 }.sample(1_000_000, |offset, weight| {
            sum += weight * 0.999_f64.powf(offset as f64);
            visits += 1;
        });
        assert!((sum - 1000.0).abs() < 0.5 && visits <= 110, "{sum} from {visits} frames");
    }
}
