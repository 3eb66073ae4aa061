//! How good a ranking is, as TRECVID measures it.

/// `ranked` says of each entry, best first, whether it is one of the `relevant` ones. Those that it lacks count as never found.
pub fn average_precision(ranked: impl IntoIterator<Item = bool>, relevant: usize) -> f64 {
    let ranks = (1_u32..).zip(ranked).filter(|(_, is_relevant)| *is_relevant).map(|(rank, _)| rank);
    (1_u32..).zip(ranks).fold(0.0, |sum, (found, rank)| sum + f64::from(found) / f64::from(rank))
        / relevant.max(1) as f64
}

/// What is known about an entry of a ranking.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Judgement {
    Relevant,
    Irrelevant,
    /// It was in the pool, and not in the sample of it that was judged.
    Unjudged,
    /// It counts as irrelevant.
    Unpooled,
}

/// Yilmaz and Aslam's estimate of it, when only a random sample of a pool was judged, `relevant` of it so.
pub fn inferred_average_precision(ranked: impl IntoIterator<Item = Judgement>, relevant: usize) -> f64 {
    // Keeps the share of relevant ones defined before any is judged. It is trec_eval's.
    const SMOOTHING: f64 = 1e-5;
    let (mut above, mut sum) = ([0.0; 4], 0.0);
    for (rank, judgement) in (1_u32..).zip(ranked) {
        let [good, bad, unjudged, _] = above;
        if judgement == Judgement::Relevant {
            let expected_above =
                (good + bad + unjudged) * (good + SMOOTHING) / (good + bad + 2.0 * SMOOTHING);
            sum += (1.0 + expected_above) / f64::from(rank);
        }
        above[judgement as usize] += 1.0;
    }
    sum / relevant.max(1) as f64
}
