//! Topics, the channels that answer them, their fusion, and relevance feedback. Nothing here does IO.
//!
//! Ranking follows section 3 of Snoek et al., "The MediaMill TRECVID 2008 Semantic Video Search Engine".

mod board;
mod doubt;
pub mod feedback;
mod fusion;
mod lexicon;
pub mod matrix;
mod precision;
mod topic;
mod trust;
mod wordnet;

pub use board::{Board, Brief, Order, Reading};
pub use doubt::Pool;
pub use fusion::{Entry, LIST_LENGTH, best, fuse};
pub use lexicon::LEXICON;
pub use precision::{Judgement, average_precision, inferred_average_precision};
pub use topic::{Detector, Topic};
pub use trust::{Channel, Trust, Yield};
pub use wordnet::WordNet;
