//! Topics, the channels that answer them, their fusion, and relevance feedback.

pub mod feedback;
mod precision;

pub use precision::average_precision;
