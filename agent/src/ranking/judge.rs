//! What the two visual channels make of a picture.

use framesift_belief::{Detail, Knowledge};
use framesift_retrieval::matrix::Direction;
use framesift_retrieval::{Reading, Topic};
use framesift_vision::Embedding;

use super::Query;
use super::gallery::Embedder;
use crate::scorer::{LIKENESS, Question, Scorer, Shot, phrase};

pub struct Judge {
    /// Of the topic's own words, and of each built-in detector.
    words: Option<Direction>,
    prompts: Vec<Direction>,
    /// Each with the score from which its thing counts as present, and what a logit is in its scores.
    trained: Vec<(Scorer, f64, f64)>,
    examples: Vec<Direction>,
}

impl Judge {
    pub async fn new(
        topic: &Topic,
        query: &Query,
        Embedder { store, backend, .. }: &Embedder,
    ) -> anyhow::Result<Self> {
        let is_vague = !topic.detectors.iter().any(|detector| detector.is_informative());
        let (mut texts, mut trained) = (Vec::new(), Vec::new());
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
            trained.push((Scorer::new(&question, *backend, store).await?, threshold, unit));
        }
        let has_no_examples = query.examples.is_empty();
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
        for (before, (scorer, threshold, unit)) in (self.prompts.len()..).zip(&self.trained) {
            let score = ((scorer.score(shot).await?.0 - threshold) / unit) as f32;
            let mean = reading.detectors.unwrap_or_default();
            reading.detectors = Some(mean + (score - mean) / (before + 1) as f32);
        }
        Ok(reading)
    }
}
