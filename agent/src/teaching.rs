//! A user's verdicts on stored looks retrain a question's scorer. Nothing here spends a byte.

mod file;
mod taught;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Context;
use framesift_belief::{Policy, Request, Score};
use framesift_proto::FrameIndex;
use framesift_retrieval::feedback::{Candidate, Correction, Learner, Mark};
use framesift_vision::{Backend, Embedding};
use futures_util::{FutureExt, StreamExt, stream};

pub use file::Taken;
pub use taught::{Corrected, Taught};

use taught::{Shown, Spot, Verdict};

use crate::concept::Concept;
use crate::footage::Video;
use crate::scorer::{Gone, Loading, Question, SCORED_AT_ONCE, Scorer, Shot};
use crate::store::{Held, Store, Stored};

/// A stored picture, as a lesson knows it.
pub struct Look {
    pub request: Request,
    pub stored: Stored,
    /// Of unit length.
    pub embedding: Embedding,
    /// The untaught question's, and as retrained.
    untaught: Score,
    pub score: Score,
    spot: Spot,
}

pub struct Lesson {
    /// With all verdicts, and all that has been learnt.
    taught: Taught,
    scorer: Corrected,
    /// As it was when this lesson began.
    start: Correction,
    store: Store,
    /// Those at the videos last studied, by video and frame. Then any others that have a mark.
    looks: Vec<Look>,
    studied: usize,
    places: HashMap<Stored, usize>,
    /// The latest last.
    marks: Vec<(Stored, Mark)>,
}

impl Lesson {
    /// `scorer` is the question's own. A taught question goes on from what it was taught.
    pub async fn new(
        question: Arc<Question>,
        scorer: Arc<Scorer>,
        backend: Backend,
        store: &Store,
    ) -> anyhow::Result<Self> {
        let (taught, scorer) = match (&*question, &*scorer) {
            (Question::Taught(taught), Scorer::Taught(scorer)) => ((**taught).clone(), (**scorer).clone()),
            _ => {
                let taught = Taught::untaught(question);
                let scorer = taught.correcting(scorer, backend, store).await?;
                (taught, scorer)
            }
        };
        let (start, (looks, places, marks)) = (taught.correction.clone(), Default::default());
        Ok(Self { taught, scorer, start, store: store.clone(), looks, studied: 0, places, marks })
    }

    /// Reads the stored looks at these videos, by whose positions requests go from now on. Only new looks are scored.
    pub async fn study(&mut self, videos: &[Video]) -> anyhow::Result<()> {
        let mut looks = Vec::new();
        for (at, video) in videos.iter().enumerate() {
            let held = self.store.looks(video).await?;
            let reading: Vec<_> = held.into_iter().map(|held| self.read(at, video, held)).collect();
            for look in stream::iter(reading).buffered(SCORED_AT_ONCE).collect::<Vec<_>>().await {
                if !look.as_ref().is_err_and(anyhow::Error::is::<Gone>) {
                    looks.push(look?);
                }
            }
        }
        let places =
            |looks: &[Look]| -> HashMap<_, _> { looks.iter().map(|look| look.stored).zip(0..).collect() };
        let (current, marks) = (places(&looks), HashMap::<_, _>::from_iter(self.marks.iter().copied()));
        self.studied = looks.len();
        let stays = |look: &Look| marks.contains_key(&look.stored) && !current.contains_key(&look.stored);
        looks.extend(self.looks.drain(..).filter(stays));
        (self.places, self.looks) = (places(&looks), looks);
        self.retrain();
        Ok(())
    }

    async fn read(
        &self,
        at: usize,
        video: &Video,
        Held { frame, view, stored, .. }: Held,
    ) -> anyhow::Result<Look> {
        let (score, embedding) = match self.places.get(&stored) {
            Some(known) => (self.looks[*known].untaught, self.looks[*known].embedding.clone()),
            None => {
                let shot = Shot { stored: Some(stored), picture: None, closeup: video.framing.closeup(view) };
                self.scorer.read(&shot).await.map(|(opinion, embedding)| (opinion.score, embedding))?
            }
        };
        let (request, spot) = (Request { video: at, frame, view }, self.taught.spot(video, frame, view));
        Ok(Look { request, stored, embedding, untaught: score, score, spot })
    }

    /// By video and frame.
    pub fn looks(&self) -> &[Look] {
        &self.looks[..self.studied]
    }

    /// The look at a frame that has a verdict, or else the one that scores highest.
    pub fn look_at(&self, video: usize, frame: FrameIndex) -> Option<&Look> {
        let place = |look: &Look| (look.request.video, look.request.frame);
        let from = self.looks().partition_point(|look| place(look) < (video, frame));
        let claim = |look: &Look| (self.verdict(look), look.score);
        let at_frame = self.looks()[from..].iter().take_while(|look| place(look) == (video, frame));
        at_frame.reduce(|best, look| if claim(look) > claim(best) { look } else { best })
    }

    pub fn verdict(&self, look: &Look) -> Option<bool> {
        self.taught.verdicts.iter().find(|it| it.spot == look.spot).map(|it| it.is_present)
    }

    pub fn has_verdicts(&self) -> bool {
        !self.taught.verdicts.is_empty()
    }

    /// It replaces an earlier verdict on the same look, and `None` takes that back. Looks that the user has
    /// `browsed_past` count a little against what they show, for as long as this lesson has any verdict.
    pub fn judge(
        &mut self,
        stored: Stored,
        verdict: Option<bool>,
        browsed_past: &[Stored],
    ) -> anyhow::Result<()> {
        let at = self.unmark(stored)?;
        if let Some(is_present) = verdict {
            let Look { spot, untaught, embedding, .. } = &self.looks[at];
            let prior = self.scorer.candidate(*untaught, embedding).prior;
            let shown = Some(Shown { embedding: embedding.0.clone(), prior });
            self.taught.verdicts.push(Verdict { spot: spot.clone(), is_present, shown });
            self.marks.push((stored, Mark::Verdict(is_present)));
        }
        for &stored in browsed_past {
            let is_open = self.places.get(&stored).is_some_and(|at| self.verdict(&self.looks[*at]).is_none());
            if is_open && self.unmark(stored).is_ok() {
                self.marks.push((stored, Mark::Passed));
            }
        }
        if self.marks.iter().all(|(_, mark)| matches!(mark, Mark::Passed)) {
            self.marks.clear();
        }
        self.retrain();
        Ok(())
    }

    /// The looks that it would learn most from, best first.
    pub fn questions(&self, count: usize) -> Vec<&Look> {
        // Verdicts of an earlier lesson are in the prior, where the learner does not know them.
        let asked = self.learn(|learner| learner.questions(count + self.taught.verdicts.len()));
        let looks = asked.into_iter().filter_map(|at| self.looks().get(at));
        looks.filter(|look| self.verdict(look).is_none()).take(count).collect()
    }

    /// Brings a policy's belief up to date with the scores and verdicts. `videos` are the positions of its own.
    pub fn tell(&self, policy: &mut dyn Policy, videos: Range<usize>) {
        for look in self.looks().iter().filter(|look| videos.contains(&look.request.video)) {
            let request = Request { video: look.request.video - videos.start, ..look.request };
            policy.observe(request, look.score);
            policy.pin(request, self.verdict(look));
        }
        policy.conclude();
    }

    /// With `scorer`, for a search that carries on.
    pub fn question(&self) -> Question {
        Question::Taught(Box::new(self.taught.clone()))
    }

    pub fn scorer(&self) -> Loading {
        let scorer = Scorer::Taught(Box::new(self.scorer.clone()));
        std::future::ready(Ok(Arc::new(scorer))).boxed().shared()
    }

    /// As a concept. Without leave to `replace` one, a name in use is refused as [`Taken`].
    pub fn save(&self, name: &str, replace: bool) -> anyhow::Result<()> {
        self.taught.write(&Concept::path(name)?, name, replace)
    }

    /// Returns the look's position.
    fn unmark(&mut self, stored: Stored) -> anyhow::Result<usize> {
        let at = *self.places.get(&stored).context("that picture is not part of this search")?;
        self.marks.retain(|(other, _)| *other != stored);
        self.taught.verdicts.retain(|other| other.spot != self.looks[at].spot);
        Ok(at)
    }

    fn learn<T>(&self, ask: impl FnOnce(Learner) -> T) -> T {
        let pool = self.looks.iter().map(|look| {
            let untaught = self.scorer.candidate(look.untaught, &look.embedding);
            Candidate { prior: self.start.score(untaught), ..untaught }
        });
        let pool: Vec<_> = pool.collect();
        let marks: Vec<_> = self.marks.iter().map(|(stored, mark)| (self.places[stored], *mark)).collect();
        ask(Learner::new(&pool, &marks))
    }

    fn retrain(&mut self) {
        let learnt: Correction = self.learn(|learner| learner.correction());
        self.taught.correction = self.start.then(&learnt);
        self.scorer.retrained = self.taught.retrained();
        for look in &mut self.looks {
            look.score = self.scorer.apply(look.untaught, &look.embedding);
        }
    }
}
