//! Learns a concept from labelled footage, as in sections 4.1 and 4.2 of the paper.

use std::collections::HashMap;

use anyhow::ensure;
use framesift_belief::Score;
use framesift_belief::fit::{Fit, Labelled};
use framesift_proto::FrameIndex;
use framesift_vision::{EPOCHS, Example, Features, Head};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;

use crate::footage::Video;
use crate::labels::Truth;
use crate::report::counter;
use crate::scorer::Encoder;
use crate::survey::{Survey, filled};

const FRAMES_PER_LABEL: usize = 5000;
const FOLDS: usize = 5;
/// With fewer videos than this, holding one out holds out a whole kind of scene.
const MANY_VIDEOS: usize = 10;

pub struct Trained {
    pub head: Head,
    pub fit: Fit,
    /// How many negative and positive frames it learned from.
    pub examples: [usize; 2],
    /// The share of each that a head gets right without having seen their video. `None` with one video.
    pub on_other_videos: Option<[f64; 2]>,
    /// The same, without having seen their stretch of the video.
    pub on_other_stretches: [f64; 2],
}

/// Head 0 learns from every example. Each other is kept from one fold, of videos or of stretches.
struct Folds<'a>(&'a Truth);

impl Folds<'_> {
    const HEADS: usize = 1 + 2 * FOLDS;

    fn without_video(&self, video: usize) -> usize {
        1 + video % FOLDS
    }

    fn without_stretch(&self, video: usize, frame: usize) -> usize {
        1 + FOLDS + (video + frame * 2 * FOLDS / self.0.videos[video].len()) % FOLDS
    }

    /// The head whose scores of this frame are most like those of footage to come.
    fn stranger_to(&self, video: usize, frame: usize) -> usize {
        if self.0.videos.len() < MANY_VIDEOS {
            self.without_stretch(video, frame)
        } else {
            self.without_video(video)
        }
    }
}

pub async fn train(
    videos: &[Video],
    truth: &Truth,
    survey: &Survey<'_>,
    encoder: &Encoder,
) -> anyhow::Result<Trained> {
    let folds = Folds(truth);
    let chosen = sample(truth)?;
    let progress = counter("Computing features", chosen.len() as u64);
    let (mut places, mut examples) = (Vec::new(), Vec::new());
    for of_video in chosen.chunk_by(|one, next| one.0 == next.0) {
        let frames = of_video.iter().map(|(_, frame)| FrameIndex(*frame as u64));
        let features = survey
            .each(of_video[0].0, frames, &progress, async |_, shot| encoder.for_head(&shot).await)
            .await?;
        for (&(video, frame), features) in of_video.iter().zip(features) {
            let Some(features) = features else { continue };
            let kept_from = [folds.without_video(video), folds.without_stretch(video, frame)];
            let teaches = (0..Folds::HEADS).map(|head| !kept_from.contains(&head)).collect();
            places.push((video, frame));
            examples.push(Example { features, label: truth.videos[video][frame], teaches });
        }
    }
    drop(progress);

    let progress = counter("Training", EPOCHS);
    let mut heads = tokio::task::block_in_place(|| Head::train(&examples, || progress.inc(1)))?;
    ensure!(!heads.is_empty(), "no frame could be decoded");
    drop(progress);

    let both_scores = |video: usize, frame: usize, features: &Features| {
        [0, folds.stranger_to(video, frame)].map(|head| Score(heads[head].score(features)))
    };
    let known: HashMap<_, _> = places
        .iter()
        .zip(&examples)
        .map(|(&(video, frame), example)| ((video, frame), both_scores(video, frame, &example.features)))
        .collect();
    let (mut familiar, mut strange) = (Vec::new(), Vec::new());
    let progress = counter("Scoring", truth.in_use().map(|(_, labels)| labels.len() as u64).sum());
    for (video, labels) in truth.in_use() {
        let rest: Vec<usize> =
            (0..labels.len()).filter(|frame| !known.contains_key(&(video, *frame))).collect();
        progress.inc((labels.len() - rest.len()) as u64);
        let score = async |frame: FrameIndex, shot| {
            Ok(both_scores(video, frame.0 as usize, &encoder.for_head(&shot).await?))
        };
        let mut fresh = survey
            .each(video, rest.iter().map(|frame| FrameIndex(*frame as u64)), &progress, score)
            .await?
            .into_iter();
        let scores: Vec<_> = (0..labels.len())
            .map(|frame| known.get(&(video, frame)).copied().or_else(|| fresh.next()?))
            .collect();
        let Some(scores) = filled(&scores) else { continue };
        for (which, labelled) in [&mut familiar, &mut strange].into_iter().enumerate() {
            let frames = labels.iter().zip(&scores).map(|(label, scores)| (*label, scores[which])).collect();
            labelled.push(Labelled { interval: videos[video].interval(), frames });
        }
    }
    // A head is surer of its own examples than it will be of anything else. Only the paper takes its word.
    let fit = Fit::new(&strange)?.with_paper_from(&familiar);

    let of_label =
        |label: bool| places.iter().zip(&examples).filter(move |(_, example)| example.label == label);
    let right = |head_for: &dyn Fn(usize, usize) -> usize| {
        [false, true].map(|label| {
            let right = of_label(label).filter(|((video, frame), example)| {
                (heads[head_for(*video, *frame)].score(&example.features) > 0.0) == label
            });
            right.count() as f64 / of_label(label).count() as f64
        })
    };
    Ok(Trained {
        examples: [false, true].map(|label| of_label(label).count()),
        on_other_videos: (videos.len() > 1).then(|| right(&|video, _| folds.without_video(video))),
        on_other_stretches: right(&|video, frame| folds.without_stretch(video, frame)),
        head: heads.swap_remove(0),
        fit,
    })
}

/// Videos and frames, ascending: each label's drawn evenly and without replacement.
fn sample(truth: &Truth) -> anyhow::Result<Vec<(usize, usize)>> {
    let mut chosen = Vec::new();
    for (label, other) in [(false, "present"), (true, "absent")] {
        let all = truth.videos.iter().enumerate().flat_map(|(video, labels)| {
            (0..labels.len()).filter(move |frame| labels[*frame] == label).map(move |frame| (video, frame))
        });
        let drawn = all.choose_multiple(&mut StdRng::seed_from_u64(0), FRAMES_PER_LABEL);
        ensure!(!drawn.is_empty(), framesift_belief::fit::OneLabel(other));
        chosen.extend(drawn);
    }
    chosen.sort_unstable();
    Ok(chosen)
}
