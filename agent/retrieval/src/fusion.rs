//! Lists of shots, and how three become one.

use std::collections::HashMap;

use crate::Trust;

/// The paper's, and TRECVID's.
pub const LIST_LENGTH: usize = 1000;
/// Reciprocal rank fusion's constant. It is usually 60, for lists in which hundreds are relevant.
const DAMPING: f64 = 10.0;

/// A shot's number, and its score.
pub type Entry = (usize, f32);

/// The best, best first, and no more than a list holds. Ties go by number.
pub fn best(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let order = |one: &Entry, other: &Entry| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0));
    let mut entries: Vec<_> = entries.into_iter().collect();
    if entries.len() > LIST_LENGTH {
        entries.select_nth_unstable_by(LIST_LENGTH, order);
        entries.truncate(LIST_LENGTH);
    }
    entries.sort_unstable_by(order);
    entries
}

/// The trusted list, reordered by its shots' ranks in all three. A shot that leads every list scores 1.
pub fn fuse(lists: &[Vec<Entry>; 3], trust: &Trust) -> Vec<Entry> {
    let mut scores: HashMap<usize, f64> =
        lists[trust.channel as usize].iter().map(|(shot, _)| (*shot, 0.0)).collect();
    let in_use = || lists.iter().zip(trust.weights).filter(|(list, _)| !list.is_empty());
    let total: f64 = in_use().map(|(_, weight)| weight).sum();
    for (list, weight) in in_use() {
        let mut ahead = 0;
        for tied in list.chunk_by(|one, next| one.1 == next.1) {
            for (shot, _) in tied {
                scores
                    .entry(*shot)
                    .and_modify(|score| *score += weight / total * DAMPING / (DAMPING + ahead as f64));
            }
            ahead += tied.len();
        }
    }
    best(scores.into_iter().map(|(shot, score)| (shot, score as f32)))
}
