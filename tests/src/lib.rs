//! What the end-to-end tests and the benchmarks are made of: a simulated link, footage whose truth
//! is known, and the real programs.

pub mod browser;
pub mod bucket;
pub mod fleet;
pub mod footage;
pub mod fuzz;
pub mod kills;
pub mod labels;
pub mod link;
pub mod playback;
pub mod process;
pub mod programs;
pub mod services;
pub mod skip;
