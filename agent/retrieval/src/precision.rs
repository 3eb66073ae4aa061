//! How good a ranking is, as TRECVID measures it.

/// `ranked` says of each entry, best first, whether it is one of the `relevant` ones. Those that it lacks count as never found.
pub fn average_precision(ranked: impl IntoIterator<Item = bool>, relevant: usize) -> f64 {
    let ranks = (1_u32..).zip(ranked).filter(|(_, is_relevant)| *is_relevant).map(|(rank, _)| rank);
    (1_u32..).zip(ranks).fold(0.0, |sum, (found, rank)| sum + f64::from(found) / f64::from(rank))
        / relevant.max(1) as f64
}
