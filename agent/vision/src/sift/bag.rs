//! SIFT in the shape of a network, so that it shares the networks' threads and devices.

use tch::{Kind, Tensor};

use super::codebook::{REGIONS, Vocabulary};
use super::extractor::{Extractor, Point};
use super::{Codebook, Descriptor, Sampling};
use crate::network::Layers;
use crate::threads::alone;
use crate::{Backend, ImageNetwork, Picture, VisionError, side_by_side};

struct BagOfWords {
    extractor: Extractor,
    books: Vec<(Codebook, Vocabulary)>,
}

struct DenseDescriptors(Extractor, Descriptor);

impl ImageNetwork {
    /// It gives one position, which holds each book's histogram in turn. There must be a book.
    pub fn bag_of_words(books: Vec<Codebook>, backend: Backend) -> Result<Self, VisionError> {
        let (backend, extractor) = (backend.in_fp32(), Extractor::new(backend.device));
        let load = |book: Codebook| book.load(backend).map(|vocabulary| (book, vocabulary));
        let books = books.into_iter().map(load).collect::<Result<_, _>>()?;
        let layers = Box::new(BagOfWords { extractor, books });
        Ok(Self { layers, backend, own_batch: None })
    }

    /// It gives a position for each dense point: the finer scale's first, and row by row.
    pub fn dense_descriptors(descriptor: Descriptor, backend: Backend) -> Self {
        let layers = Box::new(DenseDescriptors(Extractor::new(backend.device), descriptor));
        Self { layers, backend: backend.in_fp32(), own_batch: None }
    }
}

impl Layers for DenseDescriptors {
    fn forward(&self, pixels: &Tensor) -> Result<Tensor, VisionError> {
        let Self(extractor, descriptor) = self;
        each_picture(pixels, |rgb| {
            let points = extractor.points(Sampling::Dense, rgb)?;
            Ok(extractor.describe(rgb, &points, &[*descriptor]).get(*descriptor, 0, points.len()))
        })
    }
}

impl Layers for BagOfWords {
    fn forward(&self, pixels: &Tensor) -> Result<Tensor, VisionError> {
        each_picture(pixels, |rgb| self.histograms(rgb))
    }
}

impl BagOfWords {
    fn histograms(&self, rgb: &Tensor) -> Result<Tensor, VisionError> {
        let is_needed = |sampling| self.books.iter().any(|(book, _)| book.sampling == sampling);
        let [dense, corners] = Sampling::ALL.map(|sampling| {
            if is_needed(sampling) { self.extractor.points(sampling, rgb) } else { Ok(Vec::new()) }
        });
        let (dense, corners) = (dense?, corners?);
        let points = [&dense[..], &corners].concat();
        let descriptors: Vec<_> = self.books.iter().map(|(book, _)| book.descriptor).collect();
        let described = self.extractor.describe(rgb, &points, &descriptors);
        let regions: Vec<f32> = points.iter().flat_map(|point| self.regions_of(*point)).collect();
        let regions = Tensor::from_slice(&regions).view([-1, REGIONS as i64]).to_device(rgb.device()).tr();

        let mut histograms = Vec::new();
        for (book, vocabulary) in &self.books {
            let (first, count) = if book.sampling == Sampling::Dense {
                (0, dense.len())
            } else {
                (dense.len(), corners.len())
            };
            let histogram = Tensor::zeros([1, book.length() as i64], (Kind::Float, rgb.device()));
            if count > 0 {
                vocabulary.count(
                    book.assignment,
                    &described.get(book.descriptor, first, count),
                    &regions.narrow(1, first as i64, count as i64),
                    &mut histogram.view([REGIONS as i64, -1]),
                )?;
            }
            histograms.push(histogram);
        }
        Ok(Tensor::cat(&histograms, 1))
    }

    /// 1 for the whole picture, for its quarter, and for its band of three from top to bottom.
    fn regions_of(&self, point: Point) -> [f32; REGIONS] {
        let [x, y, _] = self.extractor.locate(point);
        let part = |pixel: f64, parts: f64| (pixel * parts / f64::from(Picture::SIDE)) as usize;
        let within = [0, 1 + 2 * part(y, 2.0) + part(x, 2.0), 5 + part(y, 3.0)];
        std::array::from_fn(|region| f32::from(within.contains(&region)))
    }
}

/// Pictures differ in how many points they have, so they make no batch, and each gets one core.
fn each_picture(
    pixels: &Tensor,
    work: impl Fn(&Tensor) -> Result<Tensor, VisionError> + Sync,
) -> Result<Tensor, VisionError> {
    let pictures = pixels.permute([0, 3, 1, 2]).contiguous().unbind(0);
    if let [only] = &pictures[..] {
        return Ok(alone(|| work(only))?.unsqueeze(0));
    }
    Ok(Tensor::stack(&side_by_side(pictures, |rgb| work(&rgb))?, 0))
}
