//! From the user's options and budget to the policy that spends it.

use std::num::NonZero;
use std::ops::Range;
use std::time::Duration;

use anyhow::ensure;
use framesift_belief::tracked::{Settings, Tracked, Watched};
use framesift_belief::{Axis, Detail, Policy, PolicyName};
use framesift_proto::track::merged;
use framesift_proto::{ByteCount, FrameCount, Limit, Millis, Seconds, Share, Track};
use tokio::time::Instant;

use crate::budget::Budget;
use crate::buyer::Terms;
use crate::footage::Video;
use crate::purse::Purse;
use crate::report::duration;
use crate::scorer::Question;
use crate::site::{Site, Unreached};
use crate::store::Store;
use crate::tracks::Shopper;

/// Turmoil gets standard looks if the budget buys one for every so many seconds of footage.
const AMPLE: Seconds = Seconds(2.0);
/// The policies that divide their budget beforehand are told that a deadline buys so many frames a second.
const FRAMES_A_SECOND: f64 = 5.0;
pub const DEFAULT_WAIT_S: u32 = 120;

#[derive(clap::Args)]
pub struct Strategy {
    /// Report only things that move, and not what stands still for over a minute
    #[arg(long, conflicts_with = "blind")]
    pub moving: bool,
    /// How frames are chosen
    #[arg(long, value_enum, default_value_t)]
    policy: PolicyName,
    /// Do without change tracks
    #[arg(long)]
    blind: bool,
    /// Seconds to wait for a server to make a change track that it lacks [default: 120; for footage in a bucket, none is made]
    #[arg(long, value_name = "SECONDS")]
    pub wait: Option<u32>,
    /// Requests under way at once [default: as many as fill the link]
    #[arg(long, value_name = "N")]
    in_flight: Option<NonZero<usize>>,
}

pub struct Plan {
    pub policy: Box<dyn Policy>,
    /// One for each video.
    pub coverage: Vec<Coverage>,
    /// What `--moving` cannot search.
    pub left_out: Vec<Unreached>,
}

/// What a video's change track covers.
#[derive(Clone, Default, serde::Serialize)]
pub struct Coverage {
    pub tracked_s: Seconds,
    /// The time between the pictures that the track compared.
    pub track_interval_s: Seconds,
    /// When anything moved.
    #[serde(skip)]
    pub change: Vec<Range<Millis>>,
}

impl Strategy {
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            !self.moving || self.policy == PolicyName::Auto,
            "--moving needs a change track, which only --policy auto reads"
        );
        Ok(())
    }

    /// The options that make one search another.
    pub fn identity(&self) -> String {
        format!("{} {} {}", self.policy, self.moving, self.blind)
    }

    pub fn terms(&self, purse: &Purse, site: usize, deadline: Option<Instant>) -> Terms {
        let (limit, part) = (purse.limit(), purse.shares()[site]);
        let part_of = |whole: u64| (whole as f64 * part).ceil() as u64;
        let fair = Limit {
            frames: limit.frames.map(|frames| FrameCount(part_of(frames.0))),
            bytes: limit.bytes.map(|bytes| ByteCount(part_of(bytes.0))),
        };
        let frames_bind =
            limit.frames.is_some_and(|frames| affordable(limit).is_none_or(|bought| frames <= bought));
        // The published policy chooses each frame in the light of the last.
        let in_turn = (self.policy == PolicyName::Paper).then_some(NonZero::<usize>::MIN);
        let (ceiling, share) = (purse.ceiling(), share(purse.budget, purse.frames()));
        Terms {
            fair,
            ceiling,
            share,
            pays_bytes: !frames_bind,
            deadline,
            at_once: self.in_flight.or(in_turn),
        }
    }

    /// It spends on change tracks.
    pub async fn plan(
        &self,
        question: &Question,
        site: &Site,
        videos: &[Video],
        store: &Store,
        terms: &Terms,
    ) -> anyhow::Result<Plan> {
        let knowledge = question.knowledge();
        if self.policy != PolicyName::Auto {
            let axes = videos.iter().map(|video| Axis::new(&video.timeline, &[])).collect();
            let policy = self.policy.start(&knowledge, axes, terms.share);
            return Ok(Plan {
                policy,
                coverage: vec![Coverage::default(); videos.len()],
                left_out: Vec::new(),
            });
        }

        let mut tracks = self.tracks(site, videos, store, terms).await?;
        for track in tracks.iter_mut().filter(|_| self.moving) {
            let busy = track.busy.drain(..).map(|busy| busy.during);
            track.untracked = merged(track.untracked.drain(..).chain(busy).collect(), Millis(0));
        }
        let coverage: Vec<_> =
            videos.iter().zip(&tracks).map(|(video, track)| Coverage::of(video, track)).collect();
        let mut left_out = Vec::new();
        for ((video, track), covered) in videos.iter().zip(&mut tracks).zip(&coverage).filter(|_| self.moving)
        {
            if !std::mem::take(&mut track.untracked).is_empty() {
                let lacking = duration(video.timeline.recorded() - covered.tracked_s);
                let reason = format!(
                    "{lacking} of {:?} has no change track, which --moving needs; raise --wait or the budget",
                    video.info.name
                );
                left_out.push(site.unreached(reason));
            }
        }
        let recorded: f64 = videos.iter().map(|video| video.timeline.recorded().0).sum();
        let untracked = Seconds(recorded - coverage.iter().map(|covered| covered.tracked_s.0).sum::<f64>());
        if !self.blind && !self.moving && untracked.0 >= 1.0 {
            let remedy = match videos.iter().find(|video| !self.has_track_made(video)) {
                Some(_) => " With --wait SECONDS the server makes one, by reading all of it from its bucket.",
                None => "",
            };
            tracing::info!(
                "{} of {} has no change track yet, and is searched blind.{remedy}",
                duration(untracked),
                site.name
            );
        }

        let settings = Settings {
            reads_crops: question.reads_crops(),
            moving_only: self.moving,
            pays_bytes: terms.pays_bytes,
            is_frugal: terms.pays_bytes
                && affordable(terms.fair).is_none_or(|looks| looks.0 as f64 * AMPLE.0 < recorded),
        };
        let watched = videos.iter().zip(tracks).map(|(video, track)| Watched {
            timeline: video.timeline.clone(),
            origin: video.info.instant(Seconds(0.0)),
            region: video.framing.area(),
            track,
        });
        Ok(Plan {
            policy: Box::new(Tracked::new(&knowledge, watched.collect(), settings)),
            coverage,
            left_out,
        })
    }

    fn has_track_made(&self, video: &Video) -> bool {
        !video.info.in_bucket || self.wait.is_some() || self.moving
    }

    async fn tracks(
        &self,
        site: &Site,
        videos: &[Video],
        store: &Store,
        terms: &Terms,
    ) -> anyhow::Result<Vec<Track>> {
        if self.blind {
            return Ok(videos.iter().map(|video| Track::unknown(video.extent())).collect());
        }
        let now = Instant::now();
        let share = |divisor: u32| {
            terms.deadline.map(|deadline| now + deadline.saturating_duration_since(now) / divisor)
        };
        let wait = Duration::from_secs(self.wait.unwrap_or(DEFAULT_WAIT_S).into());
        let patience = share(3).into_iter().fold(now + wait, Instant::min);
        let patience = videos.iter().all(|video| self.has_track_made(video)).then_some(patience);
        let shopper = Shopper::new(store, terms.fair, patience, share(2));
        // Meanwhile, to save a round trip. If it fails, the first look tries again and says why.
        let account = async {
            if terms.ceiling.frames != Some(FrameCount(0)) && site.link.is_multiplexed() {
                site.link.open_account(terms.ceiling).await.ok();
            }
        };
        tokio::join!(shopper.tracks(videos), account).0
    }
}

impl Coverage {
    fn of(video: &Video, track: &Track) -> Self {
        let untracked = track.untracked.iter().map(|during| {
            let [first, end] =
                [during.start, during.end].map(|at| video.timeline.first_from(video.info.time_of(at)));
            video.timeline.window(first..end).recorded().0
        });
        let tracked_s = Seconds((video.timeline.recorded().0 - untracked.sum::<f64>()).max(0.0)).rounded();
        let moving = track.movers.iter().map(|mover| mover.start()..mover.end());
        let change = moving.chain(track.busy.iter().map(|busy| busy.during.clone())).collect();
        Self {
            change: merged(change, Millis(0)),
            tracked_s,
            track_interval_s: if tracked_s.0 > 0.0 { track.interval_ms.seconds() } else { Seconds(0.0) },
        }
    }
}

/// How many standard looks its bytes would buy.
fn affordable(limit: Limit) -> Option<FrameCount> {
    limit.bytes.map(|bytes| FrameCount(bytes.0 / Detail::Standard.usual_cost().0))
}

/// For the policies that divide their budget beforehand.
fn share(budget: Budget, footage: FrameCount) -> Share {
    let limit = budget.limit(footage);
    let frames = match budget {
        Budget::Share(share) => return share,
        Budget::Time(time) => Some(FrameCount((time.as_secs_f64() * FRAMES_A_SECOND) as u64)),
        _ => limit.frames,
    };
    Share(
        frames.into_iter().chain(affordable(limit)).fold(footage, FrameCount::min).0 as f64
            / footage.0 as f64,
    )
}
