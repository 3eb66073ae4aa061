//! Relevance feedback: a question's scores are corrected by verdicts, and the next verdicts are asked for where they teach most.
//!
//! It is Bayesian logistic regression on the embeddings, whose prior mean is the question's own score. So without
//! verdicts nothing changes, and one moves little but the pictures that are like it.

mod basis;
mod posterior;
mod precedents;

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use basis::Basis;
use posterior::{Observation, Posterior, sigmoid};
pub use precedents::Retrained;
use precedents::weight_of_no;

/// Being browsed past counts for at most this share of a no, and all such pictures together for so many.
const PASSED_WEIGHT: f64 = 0.2;
const ALL_PASSED_WEIGHT: f64 = 2.0;
/// Only the latest count, which bounds the time that retraining takes.
const MOST_PASSED: usize = 100;
/// Questions are chosen among so many of the pictures that are most in doubt.
const SHORTLIST: usize = 400;
/// The chance that a hit is a lookalike, however high it scores. So sure hits are asked about too.
const LOOKALIKE: f64 = 0.2;

/// A picture to learn from, or to ask about.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    /// Of unit length.
    pub embedding: &'a [f32],
    /// The question's own score, as about the log of the odds.
    pub prior: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Verdict(bool),
    /// Shown, and left without a verdict.
    Passed,
}

/// What was learnt. It is linear in a picture's prior and embedding, and the default changes nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub gain: f64,
    pub weights: Vec<f32>,
    pub bias: f64,
}

impl Default for Correction {
    fn default() -> Self {
        Self { gain: 1.0, weights: Vec::new(), bias: 0.0 }
    }
}

impl Correction {
    /// On the prior's scale.
    pub fn score(&self, Candidate { embedding, prior }: Candidate) -> f64 {
        let dot: f32 = self.weights.iter().zip(embedding).map(|(weight, value)| weight * value).sum();
        self.gain * prior + f64::from(dot) + self.bias
    }

    /// This, followed by one that was learnt with this one's scores as priors.
    pub fn then(&self, next: &Self) -> Self {
        let at = |of: &Self, channel: usize| of.weights.get(channel).copied().unwrap_or(0.0);
        let channels = 0..self.weights.len().max(next.weights.len());
        Self {
            gain: next.gain * self.gain,
            weights: channels
                .map(|channel| next.gain as f32 * at(self, channel) + at(next, channel))
                .collect(),
            bias: next.gain * self.bias + next.bias,
        }
    }
}

/// What some marks imply for a pool of pictures.
pub struct Learner<'a> {
    pool: &'a [Candidate<'a>],
    marks: &'a [(usize, Mark)],
    basis: Basis,
    posterior: Posterior,
}

fn verdicts(marks: &[(usize, Mark)]) -> impl Iterator<Item = (usize, bool)> {
    marks.iter().filter_map(|&(at, mark)| match mark {
        Mark::Verdict(is_relevant) => Some((at, is_relevant)),
        Mark::Passed => None,
    })
}

impl<'a> Learner<'a> {
    /// `marks` has positions in the pool, each at most once and the latest last.
    pub fn new(pool: &'a [Candidate<'a>], marks: &'a [(usize, Mark)]) -> Self {
        let denied: Vec<_> =
            verdicts(marks).filter(|(_, is_relevant)| !is_relevant).map(|(at, _)| pool[at]).collect();
        let verdicts = verdicts(marks).map(|(at, is_relevant)| {
            (at, is_relevant, if is_relevant { 1.0 } else { weight_of_no(pool[at], pool, &denied) })
        });
        let passed: Vec<_> =
            marks.iter().rev().filter(|(_, mark)| *mark == Mark::Passed).take(MOST_PASSED).collect();
        let weight = PASSED_WEIGHT.min(ALL_PASSED_WEIGHT / passed.len() as f64);
        // People also browse past what is plainly right, so a sure hit is hardly touched.
        let passed = passed.iter().map(|&&(at, _)| (at, false, weight * sigmoid(-pool[at].prior / 2.0)));
        let (marked, observations): (Vec<_>, Vec<_>) = verdicts
            .chain(passed)
            .map(|(at, is_relevant, weight)| {
                (pool[at], Observation { prior: pool[at].prior, is_relevant, weight })
            })
            .unzip();
        let basis = Basis::of(pool);
        Self { pool, marks, posterior: Posterior::new(basis.features(&marked), &observations), basis }
    }

    pub fn correction(&self) -> Correction {
        self.basis.correction(&self.posterior.mean())
    }

    pub fn retrained(&self) -> Retrained {
        Retrained::new(self.correction(), verdicts(self.marks).map(|(at, verdict)| (self.pool[at], verdict)))
    }

    /// Positions of pictures without a verdict, best first. Each is the one whose verdict would remove the most
    /// doubt about the others, once those before it have been answered. So they are typical, and unlike each other.
    pub fn questions(&self, count: usize) -> Vec<usize> {
        let retrained = self.retrained();
        let doubt = |candidate: &Candidate| {
            let chance = (1.0 - LOOKALIKE) * sigmoid(retrained.score(*candidate));
            chance * (1.0 - chance)
        };
        let mut open: Vec<_> = self.pool.iter().map(doubt).enumerate().map(Some).collect();
        verdicts(self.marks).for_each(|(at, _)| open[at] = None);
        let mut open: Vec<_> = open.into_iter().flatten().collect();
        open.sort_by(|one, other| other.1.total_cmp(&one.1));
        open.truncate(SHORTLIST);

        let shortlist: Vec<_> = open.iter().map(|(at, _)| self.pool[*at]).collect();
        let mut covariance = self.posterior.covariance(&self.basis.features(&shortlist));
        let doubt = DVector::from_fn(open.len(), |at, _| open[at].1);
        let mut chosen = Vec::new();
        while chosen.len() < count.min(open.len()) {
            let share = |at: usize| doubt[at] / (1.0 + doubt[at] * covariance[(at, at)]);
            let removed = |at: usize| share(at) * covariance.column(at).map(|it| it * it).dot(&doubt);
            let gains = (0..open.len()).filter(|at| !chosen.contains(at)).map(|at| (at, removed(at)));
            let Some((best, _)) = gains.max_by(|one, other| one.1.total_cmp(&other.1)) else { break };
            let column = covariance.column(best).into_owned();
            covariance.ger(-1.0 / (1.0 + column[best]), &column, &column, 1.0);
            chosen.push(best);
        }
        chosen.into_iter().map(|at| open[at].0).collect()
    }
}
