use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use framesift_belief::{Belief, hits};
use framesift_proto::{ByteCount, Cost, FrameIndex};
use framesift_server::terminal::printable;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::Instant;

use super::text::{clock, local_time};
use crate::expedition::Standing;
use crate::fleet::Fleet;
use crate::footage::Video;

const BAR_STEPS: u64 = 1000;
/// Summing a belief up reads every observation, so it is kept to about a twentieth of the time.
const DUTY: u32 = 20;
/// A hit is announced once it is this sure.
const FIRM: f64 = 0.95;
/// A search that is over sooner than this announces nothing, since its result follows at once.
const QUIET: Duration = Duration::from_secs(2);

/// On stderr: hits as they firm up and, on a terminal, the budget used.
pub struct Progress<'a> {
    bar: ProgressBar,
    started: Instant,
    deadline: Option<Instant>,
    fleet: &'a Fleet,
    /// The site, video and best frame of each hit that has been announced.
    announced: RefCell<BTreeSet<(usize, usize, FrameIndex)>>,
    counting: Rationed,
}

/// Work on each site's belief that a search can do without.
pub struct Rationed(RefCell<Vec<Instant>>);

impl Rationed {
    pub fn new(sites: usize, not_before: Instant) -> Self {
        Self(RefCell::new(vec![not_before; sites]))
    }

    /// Does it unless it has had its share of the time.
    pub fn if_due(&self, site: usize, work: impl FnOnce()) {
        let (now, mut due) = (Instant::now(), self.0.borrow_mut());
        if now >= due[site] {
            work();
            due[site] = now + now.elapsed() * DUTY * due.len() as u32;
        }
    }
}

impl<'a> Progress<'a> {
    pub fn new(scorer: String, deadline: Option<Instant>, fleet: &'a Fleet) -> Self {
        let bar = bar(scorer, BAR_STEPS, "{prefix} {bar:24} {percent:>3}% of the budget  {wide_msg}");
        bar.set_message("getting listings and change tracks");
        let started = Instant::now();
        let counting = Rationed::new(fleet.sites.len(), started + QUIET);
        Self { bar, started, deadline, fleet, announced: RefCell::default(), counting }
    }

    pub fn show(&self, Standing { site, videos, policy, .. }: Standing) {
        self.counting.if_due(site, || self.announce(site, videos, policy.belief().as_ref()));
        let (Cost { frames, bytes }, limit) = (self.fleet.spent(), self.fleet.limit());
        let millis = |until: Instant| (until - self.started).as_millis() as u64;
        let used = [
            (frames.0, limit.frames.map(|limit| limit.0)),
            (bytes.0, limit.bytes.map(|limit| limit.0)),
            (millis(Instant::now()), self.deadline.map(millis)),
        ];
        let shares = used.into_iter().filter_map(|(spent, limit)| Some(spent * BAR_STEPS / limit?.max(1)));
        self.bar.set_position(shares.max().unwrap_or(0));
        self.bar.set_message(format!("{frames}, {bytes}"));
    }

    fn announce(&self, site: usize, videos: &[Video], belief: &dyn Belief) {
        let mut announced = self.announced.borrow_mut();
        let place = if self.fleet.sites.len() > 1 {
            format!("{}: ", self.fleet.sites[site].name)
        } else {
            String::new()
        };
        for (at, video) in videos.iter().enumerate() {
            for hit in hits(belief, at, &video.timeline).into_iter().filter(|hit| hit.confidence >= FIRM) {
                if announced
                    .range((site, at, hit.frames.first_frame)..=(site, at, hit.frames.last_frame))
                    .next()
                    .is_none()
                {
                    announced.insert((site, at, hit.best_frame));
                    let time = video.timeline.start_of(hit.best_frame);
                    let when = video.info.clock_at(time).map_or_else(|| clock(time), local_time);
                    self.bar.suspend(|| {
                        tracing::info!("Seen at {when} in {place}{}", printable(&video.info.name))
                    });
                }
            }
        }
    }
}

/// For any other long job. It goes when dropped.
pub fn counter(doing: &str, steps: u64) -> ProgressBar {
    bar(doing.to_owned(), steps, "{prefix} {bar:24} {pos} of {len}, {eta} left")
}

/// The same, in bytes.
pub fn transfer(doing: &str, size: ByteCount) -> ProgressBar {
    bar(doing.to_owned(), size.0, "{prefix} {bar:24} {decimal_bytes} of {decimal_total_bytes}, {eta} left")
}

fn bar(prefix: String, steps: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar =
        ProgressBar::new(steps).with_style(style).with_prefix(prefix).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}
