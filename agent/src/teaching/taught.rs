//! What a lesson makes of a question, and the scorer for it.

use std::sync::Arc;

use framesift_belief::policy::Scale;
use framesift_belief::{Policy, Request, Score, View};
use framesift_proto::FrameIndex;
use framesift_retrieval::feedback::{Candidate, Correction, Retrained};
use framesift_vision::{Backend, Embedding, Network};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use crate::footage::Video;
use crate::scorer::{Encoder, Opinion, Question, Scorer, Shot};
use crate::store::{Held, Store, Stored};

/// Its scores stay on the scale of its base, so a search reads them, and buys crops or not, just as it would for that.
#[derive(Clone)]
pub struct Taught {
    pub name: String,
    /// Never a taught one.
    pub base: Arc<Question>,
    pub(super) correction: Correction,
    pub(super) verdicts: Vec<Verdict>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub spot: Spot,
    pub is_present: bool,
    /// So that it holds for the look's twins in any store. `None` before format 4.
    pub shown: Option<Shown>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Shown {
    pub embedding: Vec<f32>,
    /// The untaught question's score, as a `Candidate` has it.
    pub prior: f64,
}

/// Names a look as the store does, whichever part of the footage is searched.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Spot {
    /// As `Video::frame_held_by` takes it.
    key: i64,
    view: View,
    version: String,
    /// The same view of another region is another picture.
    look: String,
}

impl Spot {
    fn of(video: &Video, frame: FrameIndex, view: View) -> Self {
        let key = match video.info.start_time {
            Some(_) => video.info.instant_us(video.timeline.start_of(frame)),
            None => video.number_of(frame).0 as i64,
        };
        Self { key, view, version: video.info.version.0.clone(), look: video.framing.look(view).to_string() }
    }

    /// By frame, since an instant may be rounded otherwise once a camera has lost its oldest files.
    fn is(&self, video: &Video, frame: FrameIndex, view: View) -> bool {
        (self.view, &self.version) == (view, &video.info.version.0)
            && video.frame_held_by(self.key) == Some(frame)
            && video.framing.look(view).to_string() == self.look
    }
}

impl Taught {
    pub(super) fn untaught(base: Arc<Question>) -> Self {
        Self { name: base.name().to_owned(), base, correction: Correction::default(), verdicts: Vec::new() }
    }

    /// The one whose embeddings are corrected by: the question's own, or else the smallest.
    pub fn network(&self) -> Network {
        self.base.network().unwrap_or(Network::Resnet18)
    }

    pub(super) fn retrained(&self) -> Retrained {
        let judged = self.verdicts.iter().filter_map(|Verdict { shown, is_present, .. }| {
            shown
                .as_ref()
                .map(|Shown { embedding, prior }| (Candidate { embedding, prior: *prior }, *is_present))
        });
        Retrained::new(self.correction.clone(), judged)
    }

    /// Gives a policy the verdicts on the stored looks at its videos. Without its look, a yes would leave the policy
    /// nothing to ask and nothing to show. Returns the looks that have a yes.
    pub async fn pin(
        &self,
        videos: &[Video],
        store: &Store,
        policy: &mut dyn Policy,
    ) -> anyhow::Result<Vec<Stored>> {
        let mut confirmed = Vec::new();
        for (at, video) in videos.iter().enumerate() {
            for Held { frame, view, stored, .. } in store.looks(video).await? {
                if let Some(verdict) = self.verdict_on(video, frame, view) {
                    policy.pin(Request { video: at, frame, view }, Some(verdict.is_present));
                    confirmed.extend(verdict.is_present.then_some(stored));
                }
            }
        }
        Ok(confirmed)
    }

    pub(super) fn spot(&self, video: &Video, frame: FrameIndex, view: View) -> Spot {
        self.verdict_on(video, frame, view).map_or_else(|| Spot::of(video, frame, view), |it| it.spot.clone())
    }

    fn verdict_on(&self, video: &Video, frame: FrameIndex, view: View) -> Option<&Verdict> {
        self.verdicts.iter().find(|verdict| verdict.spot.is(video, frame, view))
    }

    pub fn scorer<'a>(
        &'a self,
        backend: Backend,
        store: &'a Store,
    ) -> BoxFuture<'a, anyhow::Result<Corrected>> {
        async move {
            self.correcting(Arc::new(Scorer::new(&self.base, backend, store).await?), backend, store).await
        }
        .boxed()
    }

    pub(super) async fn correcting(
        &self,
        base: Arc<Scorer>,
        backend: Backend,
        store: &Store,
    ) -> anyhow::Result<Corrected> {
        let encoder = match base.encoder() {
            Some(encoder) => encoder.clone(),
            None => Encoder::start(self.network(), backend, store).await?,
        };
        Ok(Corrected { base, encoder, scale: self.base.knowledge().scale(), retrained: self.retrained() })
    }
}

#[derive(Clone)]
pub struct Corrected {
    base: Arc<Scorer>,
    pub encoder: Encoder,
    scale: Scale,
    pub(super) retrained: Retrained,
}

impl Corrected {
    pub fn opinion<'a>(&'a self, shot: &'a Shot) -> BoxFuture<'a, anyhow::Result<Opinion>> {
        let corrected =
            |(base, embedding): (Opinion, _)| Opinion { score: self.apply(base.score, &embedding), ..base };
        self.read(shot).map(move |read| read.map(corrected)).boxed()
    }

    /// The base's opinion, and the embedding. For a stored picture the second finds what the first has computed.
    pub(super) async fn read(&self, shot: &Shot) -> anyhow::Result<(Opinion, Embedding)> {
        Ok((self.base.opinion(shot).await?, self.encoder.embedding(shot).await?))
    }

    pub(super) fn candidate<'a>(&self, score: Score, embedding: &'a Embedding) -> Candidate<'a> {
        Candidate { embedding: &embedding.0, prior: (score.0 - self.scale.threshold) / self.scale.unit }
    }

    pub(super) fn apply(&self, score: Score, embedding: &Embedding) -> Score {
        Score(self.scale.threshold + self.scale.unit * self.retrained.score(self.candidate(score, embedding)))
    }
}
