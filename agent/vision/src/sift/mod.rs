//! Bags of visual words, as in sections 2.1 to 2.3 of *The MediaMill TRECVID 2008 Semantic Video Search Engine*.

mod bag;
mod codebook;
mod colour;
mod extractor;
mod scale;
#[cfg(test)]
mod tests;

pub use codebook::{Assignment, Codebook};
pub use colour::Descriptor;
pub use extractor::Sampling;

/// Of one channel's descriptor: 4 x 4 cells of 8 orientations.
const LENGTH: i64 = 128;
