//! Every shot of the archive, numbered in the order of videos and time. Free of IO.

use std::ops::Range;

use anyhow::ensure;
use framesift_proto::track::{merged, uncovered};
use framesift_proto::{Cue, FrameIndex, Millis, Shots};

use crate::footage::Video;

/// About three years of footage, and 700 MB.
const MOST_SHOTS: usize = 5_000_000;
/// A shot that has less than this part of a cue is not where it is said, unless no other has more.
const LEAST_OF_CUE: f32 = 0.15;

pub struct Reel {
    shots: Vec<Range<FrameIndex>>,
    /// The number of each video's first shot, and the count of all.
    firsts: Vec<usize>,
}

impl Reel {
    /// What is untracked is divided evenly. A cue that is mostly outside the shots is a shot too.
    pub fn new(videos: &[Video], cuts: Vec<Shots>, cues: &[(usize, Cue)]) -> anyhow::Result<Self> {
        let mut spoken = vec![Vec::new(); videos.len()];
        cues.iter().for_each(|(at, cue)| spoken[*at].push(cue.start_ms..cue.end_ms));
        let mut reel = Self { shots: Vec::new(), firsts: vec![0] };
        for ((video, Shots { mut shots, untracked, .. }), spoken) in videos.iter().zip(cuts).zip(spoken) {
            let room = MOST_SHOTS.saturating_sub(reel.shots.len());
            shots.extend(untracked.into_iter().flat_map(Shots::parts).take(room + 1));
            ensure!(
                shots.len() <= room,
                "one ranking takes {MOST_SHOTS} shots; narrow it to fewer videos or a shorter time"
            );
            shots.sort_by_key(|shot| shot.start);
            let outside = spoken.iter().flat_map(|cue| {
                let near = shots[shots.partition_point(|shot| shot.end <= cue.start)..].iter();
                let rest = uncovered(cue, near.take_while(|shot| shot.start < cue.end).cloned());
                rest.into_iter().filter(|part| 2 * (part.end - part.start).0 >= (cue.end - cue.start).0)
            });
            shots.extend(merged(outside.collect(), Millis(0)));
            shots.sort_by_key(|shot| shot.start);
            reel.shots.extend(
                shots.into_iter().map(|shot| frames(video, shot)).filter(|frames| !frames.is_empty()),
            );
            reel.firsts.push(reel.shots.len());
        }
        Ok(reel)
    }

    pub fn len(&self) -> usize {
        self.shots.len()
    }

    /// Its video, and its frames.
    pub fn shot(&self, shot: usize) -> (usize, Range<FrameIndex>) {
        (self.firsts.partition_point(|first| *first <= shot) - 1, self.shots[shot].clone())
    }

    pub fn holding(&self, video: usize, frame: FrameIndex) -> Option<usize> {
        self.touching(video, frame..FrameIndex(frame.0 + 1)).next()
    }

    /// Orders shots so that any first few are spread over all the videos, and evenly through each.
    pub fn spread(&self, shot: usize) -> u32 {
        ((shot - self.firsts[self.shot(shot).0]) as u32).reverse_bits()
    }

    /// The shots that a cue is said in, each with its share of the cue.
    pub fn spoken_in(&self, at: usize, video: &Video, cue: &Cue) -> Vec<(usize, f32)> {
        let Range { start, end } = frames(video, cue.start_ms..cue.end_ms);
        let share = |shot: usize| {
            let own = &self.shots[shot];
            (shot, (own.end.min(end).0 - own.start.max(start).0) as f32 / (end.0 - start.0) as f32)
        };
        let mut shares: Vec<_> = self.touching(at, start..end).filter(|_| start < end).map(share).collect();
        let least = shares.iter().map(|(_, share)| *share).fold(0.0, f32::max).min(LEAST_OF_CUE);
        shares.retain(|(_, share)| *share >= least);
        shares
    }

    /// Given each frame's label: whether each shot is relevant, and the labelled stretches that no relevant shot touches.
    /// A shot is if half of it is labelled, or if it holds half of a labelled stretch.
    pub fn relevance(&self, truth: &[Vec<bool>]) -> (Vec<bool>, Vec<(usize, Range<FrameIndex>)>) {
        let mut stretches = Vec::new();
        for (video, labels) in truth.iter().enumerate() {
            let mut end = FrameIndex(0);
            for run in labels.chunk_by(|one, next| one == next) {
                let start = end;
                end.0 += run.len() as u64;
                stretches.extend(run[0].then_some((video, start..end)));
            }
        }
        let length = |frames: &Range<FrameIndex>| frames.end.0 - frames.start.0;
        let (mut labelled, mut is_relevant) = (vec![0; self.len()], vec![false; self.len()]);
        for (video, stretch) in &stretches {
            for shot in self.touching(*video, stretch.clone()) {
                let own = &self.shots[shot];
                let shared = length(&(own.start.max(stretch.start)..own.end.min(stretch.end)));
                labelled[shot] += shared;
                is_relevant[shot] |= 2 * labelled[shot] >= length(own) || 2 * shared >= length(stretch);
            }
        }
        stretches
            .retain(|(video, stretch)| !self.touching(*video, stretch.clone()).any(|shot| is_relevant[shot]));
        (is_relevant, stretches)
    }

    fn touching(&self, video: usize, frames: Range<FrameIndex>) -> impl Iterator<Item = usize> {
        let (first, end) = (self.firsts[video], self.firsts[video + 1]);
        let from = first + self.shots[first..end].partition_point(|shot| shot.end <= frames.start);
        (from..end).take_while(move |shot| self.shots[*shot].start < frames.end)
    }
}

fn frames(video: &Video, during: Range<Millis>) -> Range<FrameIndex> {
    let [first, end] = [during.start, during.end].map(|at| video.timeline.first_from(video.info.time_of(at)));
    first..end
}
