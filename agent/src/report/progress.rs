use std::time::{Duration, Instant};

use framesift_belief::{Policy, hits};
use framesift_proto::{FrameCount, Limit};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::footage::Footage;

const BAR_STEPS: u64 = 1000;
/// Counting ranges reads every observation, so it is kept to about a twentieth of the time.
const COUNTING_DUTY: u32 = 20;

/// The budget used and the ranges so far, on stderr when that is a terminal.
pub struct Progress<'a> {
    bar: ProgressBar,
    limit: Limit,
    footage: &'a Footage,
    ranges: usize,
    count_again: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(scorer: String, limit: Limit, footage: &'a Footage) -> Self {
        let bar = bar(scorer, BAR_STEPS, "{prefix} {bar:24} {percent:>3}% of the budget  {wide_msg}");
        Self { bar, limit, footage, ranges: 0, count_again: Instant::now() }
    }

    pub fn show(&mut self, policy: &dyn Policy, frames: FrameCount) {
        if self.bar.is_hidden() {
            return;
        }
        let started = Instant::now();
        if started >= self.count_again {
            let belief = policy.belief();
            self.ranges = self
                .footage
                .videos
                .iter()
                .enumerate()
                .map(|(at, video)| hits(belief.as_ref(), at, &video.timeline).len())
                .sum();
            self.count_again = started + started.elapsed() * COUNTING_DUTY;
        }
        let bytes = self.footage.meter.bill().total();
        let used = |spent: u64, limit: Option<u64>| limit.map_or(0, |limit| spent * BAR_STEPS / limit.max(1));
        self.bar.set_position(
            used(frames.0, self.limit.frames.map(|limit| limit.0))
                .max(used(bytes.0, self.limit.bytes.map(|limit| limit.0))),
        );
        self.bar.set_message(format!("{frames}, {bytes}; ranges so far: {}", self.ranges));
    }
}

/// For any other long job. It goes when dropped.
pub fn counter(doing: &str, steps: u64) -> ProgressBar {
    bar(doing.to_owned(), steps, "{prefix} {bar:24} {pos} of {len}, {eta} left")
}

fn bar(prefix: String, steps: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar =
        ProgressBar::new(steps).with_style(style).with_prefix(prefix).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}
