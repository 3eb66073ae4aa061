//! How many requests fill a link. Free of IO.

use std::time::Duration;

use framesift_proto::Share;

/// One is scored while the next is fetched.
const FEWEST: usize = 2;
const MOST: usize = 32;
/// Until a reply says otherwise, each look is taken to hold the link for this long.
const USUAL_TRANSFER: Duration = Duration::from_millis(35);
/// Asking for this many times what the link was seen to hold finds out whether it holds more.
const PROBING: f64 = 1.5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// The quickest answer so far.
    round_trip: Option<Duration>,
    latency: Duration,
    /// How many requests were on their way, and not in a queue.
    in_the_pipe: Option<f64>,
    /// Every request under way is billed in full when a connection breaks.
    pub has_broken: bool,
}

impl Pace {
    pub fn on_reply(&mut self, took: Duration) {
        self.round_trip = Some(self.round_trip.map_or(took, |quickest| quickest.min(took)));
    }

    /// `under_way` counts the looks that had been asked for and not answered when this one left, itself included.
    pub fn on_look(&mut self, took: Duration, under_way: usize) {
        self.latency =
            self.latency().mul_f64(0.8) + took.min(4 * self.latency().max(USUAL_TRANSFER)).mul_f64(0.2);
        let share = self.round_trip.unwrap_or(took).div_duration_f64(took.max(Duration::from_micros(1)));
        let (seen, before) = (under_way as f64 * share, self.held());
        // A look that met no queue says only that the link holds at least so many.
        self.in_the_pipe =
            Some(if share * PROBING > 1.0 { before.max(seen) } else { 0.75 * before + 0.25 * seen });
    }

    pub fn at_once(self) -> usize {
        let filling = (FEWEST + (PROBING * self.held()) as usize).min(MOST);
        if self.has_broken { filling.div_ceil(4) } else { filling }
    }

    /// The part of what is unspent that may be under way, so that one break cannot take it all for nothing.
    pub fn stake(self) -> Share {
        Share(match self.in_the_pipe {
            _ if self.has_broken => 1.0 / 3.0,
            None => 2.0 / 3.0,
            Some(_) => 1.0,
        })
    }

    /// How long a look asked for now is likely to take.
    pub fn latency(self) -> Duration {
        self.latency.max(self.round_trip.unwrap_or_default())
    }

    /// Long enough for the far end of a tunnel to refuse a connection.
    pub fn probation(self) -> Duration {
        self.round_trip.unwrap_or_default().min(Duration::from_secs(1)) * 2 + Duration::from_millis(20)
    }

    fn held(self) -> f64 {
        self.in_the_pipe.unwrap_or(self.round_trip.unwrap_or_default().div_duration_f64(USUAL_TRANSFER))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On a link that takes `transfer_ms` for each look.
    fn settled(round_trip_ms: u64, transfer_ms: u64) -> usize {
        let mut pace = Pace::default();
        pace.on_reply(Duration::from_millis(round_trip_ms));
        for _ in 0..50 {
            let took = (round_trip_ms + transfer_ms).max(pace.at_once() as u64 * transfer_ms);
            pace.on_look(Duration::from_millis(took), pace.at_once());
        }
        pace.at_once()
    }

    #[test]
    fn it_fills_a_link_and_does_not_flood_it() {
        assert_eq!([settled(1, 10), settled(600, 300), settled(600, 100), settled(600, 1)], [2, 5, 11, MOST]);
    }
}
