//! A ranked topic, as cards for the same grid as a search's hits.

use anyhow::bail;
use framesift_proto::Cost;

use super::ask::Scope;
use super::desk::{Desk, Run};
use crate::buyer::Seen;
use crate::fleet::Fleet;
use crate::ranking::{Example, Query, Ranked, Ranker, Ranking, Terms};
use crate::report::{Card, Exhibit, Format, Lane, shots};
use crate::scorer::Question;
use crate::store::Store;

pub struct Shots {
    /// In the light of the verdicts.
    pub ranking: Ranking,
    untaught: Vec<Ranked>,
    seen: Vec<Seen>,
}

impl Shots {
    pub async fn rank(
        desk: &Desk,
        question: &Question,
        scope: &Scope,
        fleet: &Fleet,
        run: &Run,
    ) -> anyhow::Result<Self> {
        let query = match question {
            Question::Phrase(topic) => Query { topic: topic.clone(), ..Query::default() },
            Question::Example { picture, .. } => {
                Query { examples: vec![Example::Picture(picture.clone())], ..Query::default() }
            }
            _ => bail!("shots are ranked for words or a picture, and not for a concept"),
        };
        let ranker = desk.ranker.get_or_try_init(|| Ranker::new(&desk.store, desk.backend)).await?;
        let terms = Terms {
            fleet,
            sources: &scope.sources,
            window: scope.window,
            wait: desk.strategy.wait,
            halt: &run.halt,
        };
        let ranking = ranker.rank(&Query { trust: scope.trust, ..query }, &terms).await?;
        Ok(Self { untaught: ranking.shots.clone(), ranking, seen: Vec::new() })
    }

    /// `seen` is by video and frame. `spent` is by all runs of the inquiry.
    pub fn learn(&mut self, seen: Vec<Seen>, spent: Cost) {
        self.ranking.shots.clone_from(&self.untaught);
        if seen.iter().any(|look| look.verdict.is_some()) {
            rerank(&mut self.ranking.shots, &seen);
        }
        self.ranking.spent.raise_to(spent);
        self.seen = seen;
    }

    pub fn render(&self, question: &Question, format: Format) -> anyhow::Result<String> {
        let format = match format {
            Format::Table => shots::Format::Table,
            Format::Json => shots::Format::Json,
            Format::Csv => shots::Format::Csv,
            Format::Vtt => bail!("a ranking has no WebVTT"),
        };
        shots::render(&self.ranking, question.name(), format)
    }

    pub async fn exhibit(&self, question: &Question, store: &Store) -> anyhow::Result<Exhibit> {
        let videos = &self.ranking.videos;
        let mut lanes = Lane::bare(videos, &self.seen);
        Lane::sharpen(&mut lanes, videos, store).await?;
        for shot in &self.ranking.shots {
            let (lane, during) = (&mut lanes[shot.video], videos[shot.video].instants(&shot.frames));
            let frame = shot.best.and_then(|(frame, _)| lane.position_of(frame));
            lane.hits.push(Card { during, confidence: shot.score, frame, said: shot.said.clone() });
        }
        let (question, closing) = (question.name().to_owned(), Some(shots::closing(&self.ranking)));
        Ok(Exhibit { question, is_ranking: true, lanes, closing, ..Exhibit::default() })
    }
}

/// A verdict on any frame of a shot is final, and a yes outweighs a no. For the other shots, the retrained
/// scorer has as much say as the ranking.
fn rerank(shots: &mut [Ranked], seen: &[Seen]) {
    let mut scores: Vec<_> = seen.iter().map(|look| look.score.0).collect();
    scores.sort_by(f64::total_cmp);
    for shot in shots.iter_mut() {
        let from = |frame| {
            seen.partition_point(|look| (look.request.video, look.request.frame) < (shot.video, frame))
        };
        let looks = &seen[from(shot.frames.start)..from(shot.frames.end)];
        let best = looks
            .iter()
            .max_by(|one, other| one.verdict.cmp(&other.verdict).then(one.score.0.total_cmp(&other.score.0)));
        if let Some(look) = best {
            let standing = scores.partition_point(|other| *other < look.score.0) as f64 / scores.len() as f64;
            shot.score = look.verdict.map_or(shot.score.midpoint(standing), f64::from);
            shot.best = Some((look.request.frame, look.stored));
        }
    }
    shots.sort_by(|one, other| other.score.total_cmp(&one.score));
}
