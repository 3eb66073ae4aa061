//! What a head's examples looked like, in a few of their embeddings.

use framesift_retrieval::matrix::{Direction, packed};
use framesift_vision::{Embedding, FeatureSet, Network, Packed};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

const MOST: usize = 64;
/// An example adds nothing within this share of the reach of one that is kept.
const SAME: f32 = 0.25;
/// The share of the examples that may be strange to those that are kept.
const LEFT_OUT: f64 = 0.1;

/// Without any, nothing is strange.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scenes {
    rows: Packed,
    /// The squared distance beyond which a look is unlike one of them.
    reach: f32,
}

impl Scenes {
    /// It keeps none if a few cannot stand for them: a head that has seen so many kinds of place has not learnt the place.
    pub fn of(mut examples: Vec<Embedding>, network: Network) -> Self {
        let centre = Embedding::mean(examples.iter().map(|example| &example.0[..]));
        let mean_distance = 2.0 * (1.0 - centre.dot(&centre) as f32);
        let mut scenes =
            Self { rows: Packed::default(), reach: FeatureSet::Embedding(network).reach(mean_distance) };
        examples.shuffle(&mut StdRng::seed_from_u64(0));
        let mut kept = 0;
        for example in &examples {
            if kept < MOST && scenes.distance(example).is_none_or(|distance| distance > SAME * scenes.reach) {
                scenes.rows.0.extend(packed(&example.0));
                kept += 1;
            }
        }
        let strange = examples.iter().filter(|example| scenes.is_strange(example)).count();
        if strange as f64 > LEFT_OUT * examples.len() as f64 { Self::default() } else { scenes }
    }

    pub fn is_strange(&self, look: &Embedding) -> bool {
        self.distance(look).is_some_and(|distance| distance > self.reach)
    }

    pub fn is_sound(&self, network: Network) -> bool {
        self.rows.0.len().is_multiple_of(size_of::<i16>() * network.channels())
    }

    /// Squared, to the nearest.
    fn distance(&self, look: &Embedding) -> Option<f32> {
        let cosines = Direction::new(&look.0).products(&self.rows.0);
        cosines.into_iter().reduce(f32::max).map(|cosine| 2.0 * (1.0 - cosine))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_scene_is_kept_among_many_of_another_and_with_too_many_kinds_nothing_is_strange() {
        let scene = |kind: usize| Embedding((0..512).map(|at| f32::from(at == kind)).collect());
        let strange = |kinds: Vec<usize>| {
            let scenes = Scenes::of(kinds.into_iter().map(scene).collect(), Network::Resnet18);
            [0, 1, 500].map(|kind| scenes.is_strange(&scene(kind)))
        };
        assert_eq!(strange([vec![0; 300], vec![1]].concat()), [false, false, true]);
        assert_eq!(strange((0..2 * MOST).collect()), [false; 3]);
    }
}
