//! The real programs, on real sockets.

mod accounting;
mod api;
mod bad_input;
mod bill;
mod buckets;
mod cameras;
mod clips;
mod concepts;
mod databases;
mod evaluation;
mod exact_frames;
mod formats;
mod limits;
mod link;
mod namespaces;
mod own_model;
mod page;
mod ranking;
mod real_footage;
mod replicas;
mod resuming;
mod search;
mod sift;
mod sites;
mod stores;
mod tokens;
mod tracks;

use std::sync::LazyLock;

use framesift_tests::footage::Yard;

/// Made once, and left to the system's cleaning of temporary files.
static YARD: LazyLock<Yard> = LazyLock::new(|| Yard::new(&Yard::USUAL_EVENTS));

/// A blind one, which goes on for as long as its budget lasts.
fn ball_search(source: &str, options: &str) -> Vec<String> {
    tracked_ball_search(source, &format!("--blind {options}"))
}

/// A ResNet-18 search of `source` for the yard's ball.
fn tracked_ball_search(source: &str, options: &str) -> Vec<String> {
    YARD.search(&[source], options)
}
