//! What is believed about every frame after seeing a few, and which frame to ask for next.
//!
//! Values in, values out: there is no IO, clock or tensor here. [`hmm`] holds the hidden Markov
//! chain, [`plan`] finds the frame with the least expected loss, and a [`Policy`] turns scores into
//! requests over many videos. A [`Summary`] is what the user is told.

pub mod hmm;
pub mod plan;
pub mod policy;
mod summary;

pub use hmm::Axis;
pub use policy::{Policy, Request, Score};
pub use summary::{Hit, Summary, strip};
