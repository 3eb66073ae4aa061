//! What the two visual channels make of a picture.

use framesift_belief::{Detail, Knowledge};
use framesift_retrieval::matrix::Direction;
use framesift_retrieval::{Reading, Topic};
use framesift_vision::Embedding;

use super::Query;
use super::gallery::Embedder;
use crate::scorer::{LIKENESS, Opinion, Question, Scorer, Shot, phrase};

/// A concept may call all of a strange camera a match. So there it only moves the examples' score, by up to so many logits.
const STRANGE_SAY: f32 = 1.5;

pub struct Judge {
    /// Of the topic's own words, and of each built-in detector.
    words: Option<Direction>,
    prompts: Vec<Direction>,
    trained: Vec<Trained>,
    examples: Vec<Direction>,
}

struct Trained {
    scorer: Scorer,
    /// The score from which its thing counts as present, and what a logit is in its scores.
    threshold: f64,
    unit: f64,
    /// The examples, or the topic's own words, say what its thing looks like.
    has_second_opinion: bool,
}

impl Judge {
    pub async fn new(
        topic: &Topic,
        query: &Query,
        Embedder { store, backend, .. }: &Embedder,
    ) -> anyhow::Result<Self> {
        let is_vague = !topic.detectors.iter().any(|detector| detector.is_informative());
        let (mut texts, mut trained, has_no_examples) = (Vec::new(), Vec::new(), query.examples.is_empty());
        for detector in topic.detectors.iter().filter(|detector| is_vague || detector.is_informative()) {
            if !detector.is_trained {
                texts.push(detector.name.clone());
                continue;
            }
            let question = Question::concept(&detector.name)?;
            let (threshold, unit) = match question.knowledge() {
                Knowledge::Unlabelled(scale) => (scale.threshold, scale.unit),
                Knowledge::Fitted(_) => (0.0, 1.0),
            };
            let scorer = Scorer::new(&question, *backend, store).await?;
            let has_second_opinion = detector.is_described || !has_no_examples;
            trained.push(Trained { scorer, threshold, unit, has_second_opinion });
        }
        texts.extend(has_no_examples.then(|| topic.text.clone()));
        let prompts = if texts.is_empty() { Vec::new() } else { phrase::directions(texts, store).await? };
        let mut prompts: Vec<_> = prompts.iter().map(|prompt| Direction::new(&prompt.0)).collect();
        Ok(Self { words: prompts.pop_if(|_| has_no_examples), prompts, trained, examples: Vec::new() })
    }

    pub fn add_example(&mut self, example: Embedding) {
        self.examples.push(Direction::new(&example.0));
    }

    /// Concepts are trained on standard looks.
    pub fn detail(&self) -> Detail {
        if self.trained.is_empty() { Detail::Wide } else { Detail::Standard }
    }

    pub fn needs_pictures(&self) -> bool {
        !self.trained.is_empty()
    }

    /// One for each of these packed embeddings. Trained concepts have their say in `complete`.
    pub fn read(&self, rows: &[u8]) -> Vec<Reading> {
        let (directions, scale) = match &self.words {
            Some(words) => (std::slice::from_ref(words), phrase::SCALE),
            None => (self.examples.as_slice(), LIKENESS),
        };
        let products = |directions: &[Direction], join: fn(f32, f32) -> f32| {
            let each = directions.iter().map(|direction| direction.products(rows));
            each.reduce(|all, next| all.into_iter().zip(next).map(|(one, other)| join(one, other)).collect())
        };
        let (likeness, prompted) =
            (products(directions, f32::max), products(&self.prompts, |sum, next| sum + next));
        let reading = |(at, likeness): (usize, f32)| Reading {
            detectors: prompted
                .as_ref()
                .map(|sums| sums[at] / self.prompts.len() as f32 - phrase::SCALE.threshold as f32),
            examples: (likeness - scale.threshold as f32) / scale.unit as f32,
        };
        likeness.into_iter().flatten().enumerate().map(reading).collect()
    }

    /// The detectors' score is the mean of them all.
    pub async fn complete(&self, mut reading: Reading, shot: &Shot) -> anyhow::Result<Reading> {
        for (before, trained) in (self.prompts.len()..).zip(&self.trained) {
            let Opinion { score, is_strange } = trained.scorer.opinion(shot).await?;
            let mut score = ((score.0 - trained.threshold) / trained.unit) as f32;
            if is_strange && trained.has_second_opinion {
                score = reading.examples + score.clamp(-STRANGE_SAY, STRANGE_SAY);
            }
            let mean = reading.detectors.unwrap_or_default();
            reading.detectors = Some(mean + (score - mean) / (before + 1) as f32);
        }
        Ok(reading)
    }
}
