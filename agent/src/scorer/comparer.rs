//! From a look to what an SVM reads.

use std::sync::Arc;

use framesift_vision::{Backend, FeatureSet, ImageNetwork, Kernel, Picture, Signature, Term, Vision};

use super::{Encoder, Shot};
use crate::store::Store;

enum Source {
    /// The next so many numbers of the bag of words.
    Words(usize),
    Network(Encoder),
}

/// Describes a look by each of some feature sets.
pub struct Describer {
    sources: Vec<Source>,
    /// For all codebooks together, since they share points and channels.
    bag_of_words: Option<Vision>,
    store: Store,
}

impl Describer {
    pub async fn start(
        sets: impl IntoIterator<Item = &FeatureSet>,
        backend: Backend,
        store: &Store,
    ) -> anyhow::Result<Self> {
        let (mut sources, mut books, mut bag_of_words) = (Vec::new(), Vec::new(), None);
        for set in sets {
            sources.push(match set {
                FeatureSet::Words(book) => {
                    books.push(book.clone());
                    Source::Words(book.length())
                }
                FeatureSet::Embedding(network) => {
                    Source::Network(Encoder::start(*network, backend, store).await?)
                }
            });
        }
        if !books.is_empty() {
            bag_of_words = Some(Vision::start(move || ImageNetwork::bag_of_words(books, backend)));
        }
        Ok(Self { sources, bag_of_words, store: store.clone() })
    }

    pub async fn signatures(&self, shot: &Shot) -> anyhow::Result<Vec<Signature>> {
        let bag = match &self.bag_of_words {
            Some(vision) => Some(vision.features(Picture::new(shot.image(&self.store).await?)).await?),
            None => None,
        };
        let mut histograms = bag.as_ref().and_then(|bag| bag.positions().next()).unwrap_or_default();
        let mut signatures = Vec::new();
        for source in &self.sources {
            signatures.push(match source {
                Source::Words(length) => Signature::new(histograms.split_off(..*length).unwrap_or_default()),
                Source::Network(encoder) => Signature::new(&encoder.embedding(shot).await?.0),
            });
        }
        Ok(signatures)
    }
}

/// Compares a look with an SVM's examples.
pub struct Comparer {
    describer: Describer,
    kernel: Arc<Kernel>,
}

impl Comparer {
    pub async fn start(terms: &[Term], backend: Backend, store: &Store) -> anyhow::Result<Self> {
        let sets: Vec<_> = terms.iter().map(|term| &term.set).collect();
        let describer = Describer::start(sets, backend, store).await?;
        Ok(Self {
            describer,
            kernel: Arc::new(tokio::task::block_in_place(|| Kernel::load(terms, backend))?),
        })
    }

    /// The look's row of the kernel.
    pub async fn row(&self, shot: &Shot) -> anyhow::Result<Vec<f32>> {
        let (signatures, kernel) = (self.describer.signatures(shot).await?, self.kernel.clone());
        Ok(tokio::task::spawn_blocking(move || kernel.row(&signatures)).await??)
    }
}
