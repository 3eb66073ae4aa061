//! Scores for a phrase.
//!
//! SigLIP's own logit is no measure of presence: it rises for every phrase when a picture is sharp
//! and has a clear subject. So the score is the phrase's logit less the mean logit of everyday things.

use framesift_belief::policy::Scale;
use framesift_vision::{Embedding, ModelFile, Network, Weights, embed_phrases};

use crate::framing::Closeup;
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

/// A thing is only one of each group, and SigLIP gives the others of its group much of its own score.
const KINDRED: [&[&str]; 3] = [
    &["car", "bus", "truck", "tractor", "train", "boat", "airplane"],
    &["bicycle", "motorcycle"],
    &["dog", "cat", "fox", "horse", "cow", "sheep", "deer", "bear", "bird"],
];
/// A rival's logit may be this much higher before it counts against the phrase: a van is a fair car and a fair truck.
const RIVALS_LEAD: f64 = 1.5;
/// It is so much commoner than its kin that it gets no such leeway, and a tie with it is a doubt.
const COMMONEST: &str = "car";
/// Blurred, a car from above has led as a bus by 2.7, and in the closest look trailed by 6. So there a lead of
/// up to this counts as a tie, and the doubt buys that look.
const BLURRED_LEAD: f64 = 3.0;

pub struct Phrase {
    /// Its dot product with a picture's embedding is the score. The same for each rival.
    direction: Embedding,
    rivals: Vec<(&'static str, Embedding)>,
}

impl Phrase {
    pub async fn new(text: &str, store: &Store) -> anyhow::Result<Self> {
        let text = text.to_lowercase();
        let named =
            rivals(&text).map(|rival| format!("{} {rival}", if rival.starts_with('a') { "an" } else { "a" }));
        let mut asked = directions([text.clone()].into_iter().chain(named), store).await?;
        Ok(Self { direction: asked.remove(0), rivals: rivals(&text).zip(asked).collect() })
    }

    /// In a scene a rival may stand beside the thing, so rivals count only in a crop of one thing.
    pub fn score(&self, picture: &Embedding, closeup: Option<Closeup>) -> f64 {
        let own = picture.dot(&self.direction);
        let Some(Closeup { is_sharp, .. }) = closeup else { return own };
        let ceiling = |(name, rival): &(&str, Embedding)| {
            let lead = own - picture.dot(rival);
            if *name != COMMONEST {
                return lead + own + RIVALS_LEAD;
            }
            let doubted = if is_sharp { 0.0 } else { lead.clamp(0.0, BLURRED_LEAD) };
            lead - doubted + SCALE.threshold.min(own + RIVALS_LEAD)
        };
        self.rivals.iter().map(ceiling).fold(own, f64::min)
    }
}

/// For each phrase in lower case, the vector whose dot product with a picture's embedding is its score.
pub async fn directions(
    phrases: impl IntoIterator<Item = String>,
    store: &Store,
) -> anyhow::Result<Vec<Embedding>> {
    let things = EVERYDAY_THINGS.map(str::to_owned).into_iter().chain(phrases);
    let prompts = things.map(|thing| format!("a photo of {thing}")).collect();
    let (embeddings, logit_scale) = embed(prompts, store).await?;
    let (everyday, asked) = embeddings.split_at(EVERYDAY_THINGS.len());
    let everyday = Embedding::mean(everyday.iter().map(|embedding| embedding.0.as_slice()));
    let direction = |asked: &Embedding| {
        Embedding(
            asked.0.iter().zip(&everyday.0).map(|(asked, usual)| logit_scale * (asked - usual)).collect(),
        )
    };
    Ok(asked.iter().map(direction).collect())
}

/// The kin of the thing that a phrase ends in, as "a red bus" does and "a bus driver" does not.
fn rivals(phrase: &str) -> impl Iterator<Item = &'static str> {
    let words: Vec<&str> =
        phrase.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let names = |word: &str, thing: &str| {
        word.strip_prefix(thing).is_some_and(|ending| ["", "s", "es"].contains(&ending))
    };
    let is_plain = !words
        .iter()
        .any(|word| ["or", "and", "with", "on", "in", "of", "near", "by", "beside", "behind"].contains(word));
    let head = words.last().copied().filter(|_| is_plain).unwrap_or_default();
    let group =
        KINDRED.into_iter().find(|group| group.iter().any(|thing| names(head, thing))).unwrap_or_default();
    group.iter().copied().filter(move |thing| !names(head, thing))
}

/// Each prompt's embedding, computed only once, and the factor that turns cosines into logits.
async fn embed(prompts: Vec<String>, store: &Store) -> anyhow::Result<(Vec<Embedding>, f32)> {
    let file = ModelFile::SIGLIP_WEIGHTS.fetch().await?;
    let (weights, weights_id) = (Weights::map(&file)?, &WeightsId::of(Network::Siglip, &file));
    let logit_scale = framesift_vision::logit_scale(&weights)?;

    let (mut embeddings, mut missing) = (Vec::new(), Vec::new());
    for prompt in &prompts {
        let known = store.phrase(weights_id, prompt).await?;
        missing.extend(known.is_none().then(|| prompt.clone()));
        embeddings.push(known);
    }
    if !missing.is_empty() {
        let tokenizer = ModelFile::SIGLIP_TOKENIZER.fetch().await?;
        let embedded =
            tokio::task::spawn_blocking(move || embed_phrases(&missing, &weights, &tokenizer)).await??;
        let vacant = prompts.iter().zip(&mut embeddings).filter(|(_, known)| known.is_none());
        for ((prompt, known), embedding) in vacant.zip(embedded) {
            store.add_phrase(weights_id, prompt, known.insert(embedding)).await?;
        }
    }

    Ok((embeddings.into_iter().flatten().collect(), logit_scale))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sharp_look_or_a_wide_lead_makes_a_bus_of_what_may_be_a_car() {
        let bus =
            Phrase { direction: Embedding(vec![1.0, 0.0]), rivals: vec![("car", Embedding(vec![0.0, 1.0]))] };
        let score = |logits: [f32; 2], is_sharp| {
            let shape = framesift_proto::Size { width: 1, height: 1 };
            bus.score(&Embedding(logits.into()), Some(Closeup { shape, is_sharp })) - SCALE.threshold
        };
        assert_eq!([score([8.0, 6.0], false), score([8.0, 6.0], true)], [0.0, 2.0]);
        assert_eq!([score([8.0, 2.0], false), score([6.0, 8.0], false)], [3.0, -2.0]);
    }

    #[test]
    fn only_a_phrase_that_names_one_of_a_group_has_rivals() {
        assert_eq!(
            ["a red bicycle", "bicycles."].map(|phrase| rivals(phrase).collect::<Vec<_>>()),
            [["motorcycle"]; 2]
        );
        for phrase in ["a person", "a bus driver", "a car or a truck", "a man on a bicycle", "a carpet"] {
            assert_eq!(rivals(phrase).count(), 0, "{phrase}");
        }
    }
}
