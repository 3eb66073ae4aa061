//! Scores for a phrase.
//!
//! SigLIP's own logit is no measure of presence: it rises for every phrase when a picture is sharp
//! and has a clear subject. So the score is the phrase's logit less the mean logit of everyday things.

use framesift_belief::policy::Scale;
use framesift_vision::{Embedding, ModelFile, TextTower, Weights};

use crate::store::{Store, WeightsId};

/// In logits. Things that are absent from a clip stay under the threshold in about 19 cases of 20,
/// and a thing in plain view scores 6 to 10.
pub const SCALE: Scale = Scale { threshold: 4.0, unit: 1.0, lowest_cut: 3.0, highest_cut: 5.5 };

const EVERYDAY_THINGS: [&str; 40] = [
    "a wall",
    "a floor",
    "a road",
    "the sky",
    "grass",
    "trees",
    "water",
    "a building",
    "a room",
    "a street",
    "a field",
    "furniture",
    "a machine",
    "a tool",
    "a box",
    "a sign",
    "a screen",
    "food",
    "clothes",
    "a hand",
    "a face",
    "an animal",
    "an insect",
    "a fish",
    "a plant",
    "a flower",
    "a vehicle",
    "a shadow",
    "a light",
    "a rock",
    "a toy",
    "a book",
    "a door",
    "a window",
    "a fence",
    "a bag",
    "a ball",
    "a pipe",
    "sand",
    "fur",
];

/// The vector whose dot product with a picture's embedding is its score.
pub async fn direction(phrase: &str, weights_id: &WeightsId, store: &Store) -> anyhow::Result<Embedding> {
    let prompts: Vec<String> = [phrase]
        .iter()
        .chain(&EVERYDAY_THINGS)
        .map(|thing| format!("a photo of {}", thing.to_lowercase()))
        .collect();
    let weights = Weights::map(&ModelFile::SIGLIP_WEIGHTS.fetch().await?)?;
    let logit_scale = TextTower::logit_scale(&weights)? as f32;

    let (mut embeddings, mut missing) = (Vec::new(), Vec::new());
    for prompt in &prompts {
        let known = store.phrase(weights_id, prompt).await?;
        missing.extend(known.is_none().then(|| prompt.clone()));
        embeddings.push(known);
    }
    if !missing.is_empty() {
        let tokenizer = ModelFile::SIGLIP_TOKENIZER.fetch().await?;
        let embedded =
            tokio::task::spawn_blocking(move || TextTower::load(&weights, &tokenizer)?.embed(&missing))
                .await??;
        let vacant = prompts.iter().zip(&mut embeddings).filter(|(_, known)| known.is_none());
        for ((prompt, known), embedding) in vacant.zip(embedded) {
            store.add_phrase(weights_id, prompt, known.insert(embedding)).await?;
        }
    }

    let embeddings: Vec<Embedding> = embeddings.into_iter().flatten().collect();
    let everyday = Embedding::mean(embeddings[1..].iter().map(|embedding| embedding.0.as_slice()));
    Ok(Embedding(
        embeddings[0].0.iter().zip(everyday.0).map(|(asked, usual)| logit_scale * (asked - usual)).collect(),
    ))
}
