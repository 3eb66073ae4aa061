//! A video as a row of shots: the takes of edited footage, or a fixed camera's bursts of change.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Millis;
use crate::track::merged;

/// Of a window of one video. Each list ascends, and nothing in it overlaps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Shots {
    #[schema(value_type = Vec<Object>)]
    pub shots: Vec<Range<Millis>>,
    /// Stretches that the server has yet to go through.
    #[schema(value_type = Vec<Object>)]
    pub untracked: Vec<Range<Millis>>,
    /// Nothing is told from this instant on, to fit `max_bytes`.
    pub next_ms: Option<Millis>,
}

/// Each instant as the time since the one before it.
type Lean = ([Vec<[i64; 2]>; 2], Option<Millis>);

impl Shots {
    /// Longer ones are divided.
    pub const USUAL_LONGEST: Millis = Millis(20_000);

    /// Parts of about the usual longest. They end at the same instants however far the stretch reaches.
    pub fn parts(stretch: Range<Millis>) -> impl Iterator<Item = Range<Millis>> {
        let (step, least) = (Self::USUAL_LONGEST.0, Self::USUAL_LONGEST.0 / 4);
        let is_long = stretch.end - stretch.start > Self::USUAL_LONGEST;
        let joints = ((stretch.start.0 + least).div_euclid(step) + 1..).map(move |at| Millis(at * step));
        let joints = joints.take_while(move |joint| is_long && joint.0 + least <= stretch.end.0);
        joints.chain([stretch.end]).scan(stretch.start, |start, end| Some(std::mem::replace(start, end)..end))
    }

    pub fn unknown(window: Range<Millis>) -> Self {
        Self { untracked: vec![window], ..Self::default() }
    }

    /// Cut to the window.
    pub fn during(&self, window: &Range<Millis>) -> Self {
        let [shots, untracked] = [&self.shots, &self.untracked].map(|stretches| {
            let cut = stretches.iter().map(|it| it.start.max(window.start)..it.end.min(window.end));
            cut.filter(|it| !it.is_empty()).collect()
        });
        Self { shots, untracked, next_ms: None }
    }

    /// With what `newer` tells of the window in place of what this does.
    pub fn updated(&self, window: &Range<Millis>, newer: &Self) -> Self {
        let end = newer.next_ms.map_or(window.end, |next| next.clamp(window.start, window.end));
        let parts = [
            self.during(&(Millis(i64::MIN)..window.start)),
            newer.during(&(window.start..end)),
            self.during(&(end..Millis(i64::MAX))),
        ];
        Self {
            shots: parts.iter().flat_map(|part| part.shots.iter().cloned()).collect(),
            untracked: merged(parts.into_iter().flat_map(|part| part.untracked).collect(), Millis(0)),
            next_ms: None,
        }
    }

    /// With no more than `count` shots.
    pub fn first(&self, count: usize) -> Self {
        let Some(next) = self.shots.get(count).map(|shot| shot.start) else { return self.clone() };
        Self {
            shots: self.shots[..count].to_vec(),
            untracked: self.untracked.iter().filter(|it| it.start < next).cloned().collect(),
            next_ms: Some(next),
        }
    }

    pub fn to_lean(&self) -> Vec<u8> {
        let steps = |stretches: &Vec<Range<Millis>>| {
            let mut last = Millis(0);
            let mut step = |to: Millis| (to - std::mem::replace(&mut last, to)).0;
            stretches.iter().map(|it| [step(it.start), step(it.end)]).collect()
        };
        let lean: Lean = ([&self.shots, &self.untracked].map(steps), self.next_ms);
        postcard::to_stdvec(&lean).expect("it is plain numbers")
    }

    /// `None` if the bytes are no shots.
    pub fn from_lean(bytes: &[u8]) -> Option<Self> {
        let Ok(((lists, next_ms), [])) = postcard::take_from_bytes::<Lean>(bytes) else { return None };
        let [shots, untracked] = lists.map(|steps| {
            let mut last = None;
            let stretch = |[pause, length]: [i64; 2]| {
                let start = last.unwrap_or_default() + Millis(pause);
                let follows = last.replace(start + Millis(length)).is_none_or(|last| last <= start);
                Some(start..start + Millis(length)).filter(|it| follows && !it.is_empty())
            };
            steps.into_iter().map(stretch).collect::<Option<Vec<_>>>()
        });
        Some(Self { shots: shots?, untracked: untracked?, next_ms })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_tile_a_stretch_and_stay_put_as_it_grows() {
        let parts = |from, to| Shots::parts(Millis(from)..Millis(to)).map(|it| it.end.0).collect::<Vec<_>>();
        assert_eq!(parts(12_000, 31_000), [31_000]);
        assert_eq!(parts(17_000, 63_000), [40_000, 63_000]);
        assert_eq!(parts(3_000, 90_000), [20_000, 40_000, 60_000, 80_000, 90_000]);
    }

    #[test]
    fn pages_add_up_to_the_whole() {
        let at = |from, to| Millis(from)..Millis(to);
        let whole =
            Shots { shots: vec![at(0, 4), at(4, 9), at(12, 20)], untracked: vec![at(20, 30)], next_ms: None };
        let held = Shots::unknown(at(0, 30)).updated(&at(0, 30), &whole.first(2));
        assert_eq!((held.shots.len(), &held.untracked[..]), (2, &[at(12, 30)][..]));
        assert_eq!(held.updated(&at(12, 30), &whole.during(&at(12, 30))), whole);
    }

    #[test]
    fn the_lean_form_is_exact_and_refuses_disorder() {
        let at = |from: i64, to: i64| Millis(1_774_742_400_000 + from)..Millis(1_774_742_400_000 + to);
        let shots = Shots {
            shots: vec![at(0, 1234), at(1234, 9000)],
            untracked: vec![at(9000, 9999)],
            next_ms: None,
        };
        assert_eq!(Shots::from_lean(&shots.to_lean()), Some(shots.clone()));
        assert_eq!((shots.first(1).next_ms, shots.first(1).untracked), (Some(at(1234, 0).start), vec![]));
        assert_eq!(Shots::from_lean(&Shots { shots: vec![at(5, 9), at(0, 5)], ..shots }.to_lean()), None);
    }
}
