use std::time::{Duration, Instant};

use framesift_belief::{Policy, Summary};
use framesift_proto::{FrameCount, Limit};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::eyes::Video;
use crate::link::Meter;

const BAR_STEPS: u64 = 1000;
/// Counting ranges reads every observation, so it is kept to about a twentieth of the time.
const COUNTING_DUTY: u32 = 20;

/// The budget used and the ranges so far, on stderr when that is a terminal.
pub struct Progress<'a> {
    bar: ProgressBar,
    limit: Limit,
    meter: &'a Meter,
    videos: &'a [Video<'a>],
    ranges: usize,
    count_again: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(scorer: String, limit: Limit, meter: &'a Meter, videos: &'a [Video<'a>]) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:24} {percent:>3}% of the budget  {wide_msg}")
            .expect("a valid template");
        let bar = ProgressBar::new(BAR_STEPS)
            .with_style(style)
            .with_prefix(scorer)
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(500));
        Self { bar, limit, meter, videos, ranges: 0, count_again: Instant::now() }
    }

    pub fn show(&mut self, policy: &dyn Policy, frames: FrameCount) {
        if self.bar.is_hidden() {
            return;
        }
        let started = Instant::now();
        if started >= self.count_again {
            self.ranges = self
                .videos
                .iter()
                .enumerate()
                .map(|(at, video)| Summary::of(policy, at, video.info.frames).hits.len())
                .sum();
            self.count_again = started + started.elapsed() * COUNTING_DUTY;
        }
        let bytes = self.meter.bill().total();
        let used = |spent: u64, limit: Option<u64>| limit.map_or(0, |limit| spent * BAR_STEPS / limit.max(1));
        self.bar.set_position(
            used(frames.0, self.limit.frames.map(|limit| limit.0))
                .max(used(bytes.0, self.limit.bytes.map(|limit| limit.0))),
        );
        self.bar.set_message(format!("{frames}, {bytes}; ranges so far: {}", self.ranges));
    }
}
