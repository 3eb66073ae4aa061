//! All that is known about an archive's shots for one topic: their order so far, and which to look at next.

use std::collections::HashMap;

use crate::doubt::{PLACES, Pool, Scores, in_doubt};
use crate::fusion::{Entry, best, fuse};
use crate::{Channel, Topic, Trust, Yield};

/// What the two visual channels make of a frame, in logits above the score from which a thing counts as present.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// `None` if the topic calls for none.
    pub detectors: Option<f32>,
    pub examples: f32,
}

/// What the user asked for.
pub struct Brief {
    pub topic: Topic,
    pub has_examples: bool,
    pub chosen: Option<Channel>,
    pub pool: Pool,
}

/// `P` names a picture.
pub struct Board<P> {
    brief: Brief,
    shots: Vec<Shot<P>>,
    heard: HashMap<usize, f32>,
}

#[derive(Clone, Copy)]
struct Shot<P> {
    /// For the detectors and for the examples, each with its best picture.
    scores: [(Scores, Option<P>); 2],
    /// Which of `PLACES` need no further look.
    is_covered: [bool; PLACES.len()],
}

pub struct Order {
    pub trust: Trust,
    /// Each channel's own, in the order of `Channel::ALL`.
    pub lists: [Vec<Entry>; 3],
    pub fused: Vec<Entry>,
}

impl<P: Copy> Board<P> {
    pub fn new(brief: Brief, shots: usize) -> Self {
        let unseen = Shot { scores: [(Scores::default(), None); 2], is_covered: Default::default() };
        Self { brief, shots: vec![unseen; shots], heard: HashMap::new() }
    }

    /// Returns whether it is the best that is said in the shot so far.
    pub fn hear(&mut self, shot: usize, score: f32) -> bool {
        let known = self.heard.entry(shot).or_insert(f32::MIN);
        score > std::mem::replace(known, known.max(score))
    }

    pub fn see(&mut self, shot: usize, picture: P, reading: Reading) {
        let readings = [reading.detectors, Some(reading.examples)];
        for ((scores, best), score) in self.shots[shot].scores.iter_mut().zip(readings) {
            if score.is_some_and(|score| scores.add(score)) {
                *best = Some(picture);
            }
        }
    }

    /// No frame is asked for again within `reach` of `place`. Both are shares of the shot's length.
    pub fn cover(&mut self, shot: usize, place: f64, reach: f64) {
        for (is_covered, other) in self.shots[shot].is_covered.iter_mut().zip(PLACES) {
            *is_covered |= (other - place).abs() <= reach;
        }
    }

    pub fn next_place(&self, shot: usize) -> Option<f64> {
        self.shots[shot].is_covered.iter().position(|is_covered| !is_covered).map(|at| PLACES[at])
    }

    pub fn is_seen(&self, shot: usize) -> bool {
        self.shots[shot].scores[1].1.is_some()
    }

    pub fn best_picture(&self, shot: usize, trust: &Trust) -> Option<P> {
        self.shots[shot].scores[leading(trust)].1
    }

    /// The shots that lack a key frame and need one, the likeliest first and the rest by `spread`.
    pub fn unseen(&self, spread: impl Fn(usize) -> u32) -> Vec<usize> {
        let is_wanted = |shot: &usize| !self.is_seen(*shot) && self.next_place(*shot).is_some();
        let mut wanted: Vec<_> = self.spoken().into_iter().map(|(shot, _)| shot).filter(is_wanted).collect();
        // No picture can put a shot on a list of what was said.
        if self.trust([self.speech_yield(), Yield::Finds, Yield::Finds]).channel != Channel::Speech {
            let mut rest: Vec<_> = (0..self.shots.len())
                .filter(is_wanted)
                .filter(|shot| !self.heard.contains_key(shot))
                .collect();
            rest.sort_by_cached_key(|shot| spread(*shot));
            wanted.extend(rest);
        }
        wanted
    }

    /// The shots whose place another frame may well change, where it matters most first.
    pub fn in_doubt(&self, Order { trust, lists, .. }: &Order) -> Vec<usize> {
        let channel = leading(trust);
        let open = |shot| self.next_place(shot).map(|_| &self.shots[shot].scores[channel].0);
        if trust.channel == Channel::Speech { Vec::new() } else { in_doubt(&lists[1 + channel], open) }
    }

    pub fn order(&self) -> Order {
        let [detectors, examples] = [0, 1].map(|channel| {
            let pooled =
                |(at, shot): (usize, &Shot<P>)| Some((at, shot.scores[channel].0.pooled(self.brief.pool)?));
            best(self.shots.iter().enumerate().filter_map(pooled))
        });
        let found = |list: &[Entry]| match list.first() {
            None => Yield::Nothing,
            Some((_, top)) if *top < 0.0 => Yield::Guesses,
            Some(_) => Yield::Finds,
        };
        let trust = self.trust([self.speech_yield(), found(&detectors), found(&examples)]);
        let lists = [self.spoken(), detectors, examples];
        Order { fused: fuse(&lists, &trust), lists, trust }
    }

    fn spoken(&self) -> Vec<Entry> {
        best(self.heard.iter().map(|(shot, score)| (*shot, *score)))
    }

    fn speech_yield(&self) -> Yield {
        if self.heard.is_empty() { Yield::Nothing } else { Yield::Finds }
    }

    fn trust(&self, yields: [Yield; 3]) -> Trust {
        Trust::predict(&self.brief.topic, self.brief.has_examples, self.brief.chosen, yields)
    }
}

/// Which of a shot's two scores counts most.
fn leading(trust: &Trust) -> usize {
    usize::from(trust.weights[Channel::Examples as usize] > trust.weights[Channel::Detectors as usize])
}
