//! Visual words: k-means, and the assignment of descriptors to its centres.

use std::collections::HashSet;
use std::fmt;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::extractor::Extractor;
use super::{Descriptor, Sampling};
use crate::layers::{Linear, Then};
use crate::packed::Packed;
use crate::{Backend, Picture, VisionError, side_by_side};

/// The 1 x 1, 2 x 2 and 1 x 3 regions of the pyramid.
pub const REGIONS: usize = 8;
const POINTS_PER_WORD: usize = 20;
const MOST_POINTS: usize = 40_000;
const ROUNDS: usize = 8;
/// So many points' likenesses to the words stay in the processor's cache.
const POINTS_AT_ONCE: i64 = 512;
/// The soft kernel's 2 sigma squared, as a share of the mean squared distance to the nearest word.
const SOFTNESS: f64 = 0.1;
/// Footage that never changes lies on its words exactly.
const LEAST_WIDTH: f64 = 0.01;
const LEVELS: f64 = 255.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Assignment {
    /// Each point is shared among the words near it
    #[default]
    Soft,
    /// Each point counts for its nearest word
    Hard,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Codebook {
    pub(super) sampling: Sampling,
    pub(super) descriptor: Descriptor,
    pub(super) assignment: Assignment,
    /// The soft kernel is exp(-distance² / width).
    pub(super) width: f64,
    pub(super) words: Packed,
}

impl Codebook {
    pub const MOST_WORDS: usize = 4000;
    /// One for each sampling and descriptor.
    pub const LIBRARY: usize = Sampling::ALL.len() * Descriptor::ALL.len();

    /// The whole library, from one picture or more. Each book has at most so many `words`, and fewer
    /// if the pictures lack the variety. It blocks. On a CPU the same pictures give the same books.
    pub fn learn(
        pictures: &[Picture],
        words: usize,
        assignment: Assignment,
        backend: Backend,
        on_book: impl Fn() + Sync,
    ) -> Result<Vec<Self>, VisionError> {
        let (backend, extractor) = (backend.in_fp32(), Extractor::new(backend.device));
        let quota = (POINTS_PER_WORD * words).min(MOST_POINTS).div_ceil(pictures.len());
        let mut library = Vec::new();
        for sampling in Sampling::ALL {
            let described = side_by_side((0..).zip(pictures).collect(), |(seed, picture)| {
                let rgb = picture.planes(backend);
                let all = extractor.points(sampling, &rgb)?;
                let some: Vec<_> =
                    all.choose_multiple(&mut StdRng::seed_from_u64(seed), quota).copied().collect();
                Ok((extractor.describe(&rgb, &some, &Descriptor::ALL), some.len()))
            })?;
            let points_of = |descriptor| {
                let each: Vec<_> =
                    described.iter().map(|(of, count)| of.get(descriptor, 0, *count)).collect();
                (descriptor, Tensor::cat(&each, 0))
            };
            library.extend(side_by_side(Descriptor::ALL.map(points_of).into(), |(descriptor, points)| {
                let (centres, spread) = k_means(&points, words, backend)?;
                let words =
                    Packed((centres * LEVELS).round().to_kind(Kind::Uint8).flatten(0, -1).try_into()?);
                on_book();
                Ok(Self {
                    sampling,
                    descriptor,
                    assignment,
                    width: (SOFTNESS * spread).max(LEAST_WIDTH),
                    words,
                })
            })?);
        }
        Ok(library)
    }

    fn words(&self) -> usize {
        self.words.0.len() / self.descriptor.length() as usize
    }

    /// Of the histogram that it makes of a picture.
    pub fn length(&self) -> usize {
        REGIONS * self.words()
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.words.0.len().is_multiple_of(self.descriptor.length() as usize)
            && (1..=Self::MOST_WORDS).contains(&self.words())
            && self.width >= LEAST_WIDTH
    }

    pub(super) fn load(&self, backend: Backend) -> Result<Vocabulary, VisionError> {
        let centres = Tensor::from_slice(&self.words.0).view([-1, self.descriptor.length()]) / LEVELS;
        Vocabulary::new(&centres, self.width, backend)
    }
}

impl fmt::Display for Codebook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.sampling, self.descriptor)
    }
}

/// A layer that gives -distance² / width from a point to each word, but for a term that all words share.
pub struct Vocabulary(Linear);

// SAFETY: its tensors are only read once it is made, which libtorch allows from many threads.
unsafe impl Sync for Vocabulary {}

impl Vocabulary {
    fn new(centres: &Tensor, width: f64, backend: Backend) -> Result<Self, VisionError> {
        let squares = centres.square().sum_dim_intlist(1, false, Kind::Float);
        Linear::new(&(centres * (2.0 / width)), &(squares / -width), backend).map(Self)
    }

    fn nearest(&self, points: &Tensor) -> Result<Tensor, VisionError> {
        let nearest = |some: &Tensor| Ok(self.0.apply(some, Then::Nothing)?.max_dim(1, false).1);
        let each: Result<Vec<_>, VisionError> = points.split(POINTS_AT_ONCE, 0).iter().map(nearest).collect();
        Ok(Tensor::cat(&each?, 0))
    }

    /// Adds one point or more to `[region, word]`. `regions` says which each is in, as `[region, point]`.
    pub fn count(
        &self,
        assignment: Assignment,
        points: &Tensor,
        regions: &Tensor,
        histogram: &mut Tensor,
    ) -> Result<(), VisionError> {
        if assignment == Assignment::Hard {
            return Ok(histogram.f_index_add_(1, &self.nearest(points)?, regions).map(drop)?);
        }
        for (points, regions) in points.split(POINTS_AT_ONCE, 0).iter().zip(regions.split(POINTS_AT_ONCE, 1))
        {
            // The paper's "codeword uncertainty": a Gaussian of the distance, with a sum of 1 for each point.
            *histogram += regions.mm(&self.0.apply(points, Then::Nothing)?.softmax(1, Kind::Float));
        }
        Ok(())
    }
}

/// Lloyd's, from random points: the centres that are in use, and the mean squared distance to them.
pub(super) fn k_means(points: &Tensor, most: usize, backend: Backend) -> Result<(Tensor, f64), VisionError> {
    let ((count, length), options) = (points.size2()?, (Kind::Float, points.device()));
    if count == 0 {
        return Ok((Tensor::zeros([1, length], options), 0.0));
    }
    let first = distinct(points, most)?;
    let mut centres = points.index_select(0, &Tensor::from_slice(&first).to_device(points.device()));
    let mut explained = 0.0;
    for _ in 0..ROUNDS {
        let nearest = Vocabulary::new(&centres, 1.0, backend)?.nearest(points)?;
        let sizes = nearest.bincount::<Tensor>(None, centres.size()[0]).unsqueeze(1);
        let in_use = sizes.nonzero().select(1, 0);
        let sums = centres.zeros_like().index_add_(0, &nearest, points).index_select(0, &in_use);
        centres = &sums / sizes.index_select(0, &in_use);
        explained = (sums * &centres).sum(Kind::Double).double_value(&[]);
    }
    Ok((centres, (points.square().sum(Kind::Double).double_value(&[]) - explained) / count as f64))
}

/// Random rows that differ. A fixed camera repeats most of its points, and of words that start alike only one would last.
fn distinct(points: &Tensor, most: usize) -> Result<Vec<i64>, VisionError> {
    let levels: Vec<i16> = (points * LEVELS).round_().to_kind(Kind::Int16).flatten(0, -1).try_into()?;
    let mut rows: Vec<_> = (0..).zip(levels.chunks(points.size()[1] as usize)).collect();
    rows.shuffle(&mut StdRng::seed_from_u64(0));
    let mut seen = HashSet::new();
    Ok(rows.into_iter().filter(|(_, row)| seen.insert(*row)).map(|(at, _)| at).take(most).collect())
}
