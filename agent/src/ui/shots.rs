//! A ranked topic, as cards for the same grid as a search's hits.

use anyhow::bail;
use framesift_proto::Cost;

use super::ask::Scope;
use super::desk::{Desk, Run};
use crate::buyer::Seen;
use crate::fleet::Fleet;

use crate::ranking::{Example, Query, Ranker, Ranking, Terms};
use crate::report::{Card, Closing, Exhibit, Lane};
use crate::scorer::Question;

use crate::store::Store;

pub struct Shots {
    pub ranking: Ranking,
    pub seen: Vec<Seen>,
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
        Ok(Self {
            ranking: ranker.rank(&Query { trust: scope.trust, ..query }, &terms).await?,
            seen: Vec::new(),
        })
    }

    pub async fn exhibit(&self, question: &Question, spent: Cost, store: &Store) -> anyhow::Result<Exhibit> {
        let Ranking { videos, trusted, why, shots, all_shots, unseen_shots, unreached, skipped, .. } =
            &self.ranking;
        let mut lanes = Lane::bare(videos, &self.seen);
        Lane::sharpen(&mut lanes, videos, store).await?;
        let mut taught: Vec<_> = self.seen.iter().map(|seen| seen.score.0).collect();
        taught.sort_by(f64::total_cmp);
        let has_verdicts = self.seen.iter().any(|seen| seen.verdict.is_some());
        for shot in shots {
            let (lane, info) = (&mut lanes[shot.video], &videos[shot.video].info);
            let frame = shot.best.and_then(|(frame, _)| lane.position_of(frame));
            // Once the user has taught it, the scorer has as much say as the ranking. A verdict is final.
            let confidence = match frame.map(|at| &lane.frames[at]).filter(|_| has_verdicts) {
                Some(frame) => frame.verdict.map_or_else(
                    || {
                        shot.score.midpoint(
                            taught.partition_point(|other| *other < frame.score) as f64 / taught.len() as f64,
                        )
                    },
                    f64::from,
                ),
                None => shot.score,
            };
            let during = info.instant(shot.during.start)..info.instant(shot.during.end);
            lane.hits.push(Card { during, confidence, frame, said: shot.said.clone() });
        }
        let closing = Closing {
            found: format!("The best {} of {all_shots} shots, trusting {trusted}: {why}.", shots.len()),
            doubt: format!("No picture was seen of {unseen_shots} of the shots."),
            cost: format!("Spent {} and {}.", spent.frames, spent.bytes),
            unreached: unreached.clone(),
            skipped: skipped.clone(),
        };
        Ok(Exhibit {
            question: question.name().to_owned(),
            is_ranking: true,
            lanes,
            closing: Some(closing),
            ..Exhibit::default()
        })
    }
}
