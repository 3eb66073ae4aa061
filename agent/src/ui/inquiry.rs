//! One question: what has been found for it, what that has cost, and what the user has taught.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use framesift_proto::{Cost, FrameIndex, Millis};

use super::ask::{Place, Scope};
use super::desk::{Desk, Run};
use super::draft::Draft;
use super::outcome::{Outcome, STOPPED_EARLY};
use crate::buyer::Seen;
use crate::footage::Video;
use crate::report::{Exhibit, Format};
use crate::scorer::{Question, Scorer};
use crate::store::Stored;
use crate::teaching::{Lesson, Look, Taken};

/// A few, so that the user can skip one.
const ASKED: usize = 6;
const SIMILAR: usize = 24;

pub struct Inquiry {
    /// Tells it from the questions before and after it.
    pub number: u64,
    scope: Scope,
    lesson: Lesson,
    draft: Draft,
    /// As it was first asked.
    question: Arc<Question>,
    outcome: Outcome,
    spent: Cost,
}

impl Inquiry {
    pub async fn begin(desk: &Desk, question: Question, scope: Scope, run: &Run) -> anyhow::Result<Self> {
        desk.inquiries.update(|count| count + 1);
        let (number, question) = (desk.inquiries.get(), Arc::new(question));
        desk.show(Exhibit {
            inquiry: number,
            question: question.name().to_owned(),
            is_ranking: scope.is_ranking,
            ..Exhibit::default()
        });
        let loading = Scorer::load(question.clone(), desk.backend, desk.store.clone());
        let scorer = run.halt.run_until_cancelled(loading).await.context(STOPPED_EARLY)??;
        let outcome = Outcome::seek(desk, &question, scorer.clone(), &scope, run).await?;
        let scorer = scorer.await.map_err(|error| anyhow!("{error:#}"))?;
        let lesson = Lesson::new(question.clone(), scorer, desk.backend, &desk.store).await?;
        let draft = Draft::of(&question);
        let mut inquiry = Self { number, scope, lesson, draft, question, outcome, spent: run.spent() };
        inquiry.study().await?;
        Ok(inquiry)
    }

    /// It starts from the store, as any search does. If it fails, the last result stands.
    pub async fn carry_on(&mut self, desk: &Desk, run: &Run) -> anyhow::Result<()> {
        run.earlier.set(self.spent);
        let question =
            if self.scope.is_ranking { self.question.clone() } else { self.lesson.question().into() };
        let outcome = Outcome::seek(desk, &question, self.lesson.scorer(), &self.scope, run).await;
        self.spent = run.spent();
        self.outcome = outcome?;
        self.study().await
    }

    /// Takes in what the store has gained.
    pub async fn study(&mut self) -> anyhow::Result<()> {
        self.lesson.study(self.outcome.videos()).await
    }

    /// A verdict counts even if it cannot be kept.
    pub fn judge(&mut self, stored: Stored, verdict: Option<bool>, passed: &[Stored]) -> anyhow::Result<()> {
        self.lesson.judge(stored, verdict, passed)?;
        self.draft.keep(&self.lesson).context("your answers will be lost at the next search")
    }

    /// False if the name is taken.
    pub fn save(&mut self, name: &str, replace: bool) -> anyhow::Result<bool> {
        match self.draft.save_as(&self.lesson, name, replace) {
            Err(error) if error.is::<Taken>() => Ok(false),
            saved => saved.map(|()| true),
        }
    }

    /// Other frames' pictures, the most alike first.
    pub fn similar(&self, stored: Stored) -> Vec<i64> {
        let looks = self.lesson.looks();
        let Some(given) = looks.iter().find(|look| look.stored.id() == stored.id()) else {
            return Vec::new();
        };
        let frame = |look: &Look| (look.request.video, look.request.frame);
        let shown = |look: &&Look| {
            let (video, index) = frame(look);
            frame(look) != frame(given)
                && self.lesson.look_at(video, index).is_some_and(|best| std::ptr::eq(best, *look))
        };
        let mut others: Vec<_> =
            looks.iter().filter(shown).map(|look| (look.embedding.dot(&given.embedding), look)).collect();
        others.sort_by(|one, other| other.0.total_cmp(&one.0));
        others.iter().take(SIMILAR).map(|(_, look)| look.stored.id()).collect()
    }

    /// The frame at an instant, or with a `step` of 1 or -1 the one a second later or earlier.
    pub fn frame_by(&self, place: &Place, at: Millis, step: i8) -> anyhow::Result<(&Video, FrameIndex)> {
        let is_there = |video: &&Video| video.site.name == place.source && video.info.id == place.id;
        let video =
            self.outcome.videos().iter().find(is_there).context("that video is not part of this search")?;
        let given = video.timeline.frame_near(video.info.time_of(at)).context("nothing was recorded then")?;
        let stride = video.interval().0.recip().round().max(1.0) as i64;
        let frame = given.0.saturating_add_signed(stride * i64::from(step)).min(video.frames().0 - 1);
        Ok((video, FrameIndex(frame)))
    }

    /// The frames that these pictures show.
    pub fn frames_of(&self, pictures: &[i64]) -> Vec<(&Video, FrameIndex)> {
        let wanted = HashSet::<_>::from_iter(pictures);
        let looks = self.lesson.looks().iter().filter(|look| wanted.contains(&look.stored.id()));
        looks.map(|look| (&self.outcome.videos()[look.request.video], look.request.frame)).collect()
    }

    pub fn render(&self, desk: &Desk, format: Format) -> anyhow::Result<String> {
        self.outcome.render(desk, &self.question, self.spent, format)
    }

    /// In the light of all verdicts.
    pub async fn exhibit(&mut self, desk: &Desk) -> anyhow::Result<Exhibit> {
        let lesson = &self.lesson;
        let seen = |look: &Look| Seen {
            request: look.request,
            stored: look.stored,
            score: look.score,
            verdict: lesson.verdict(look),
        };
        self.outcome.learn(lesson, lesson.looks().iter().map(seen).collect(), self.spent);
        // The page shows a frame by one of its looks.
        let shown = |look: &Look| lesson.look_at(look.request.video, look.request.frame);
        let open = lesson
            .questions(ASKED)
            .into_iter()
            .filter_map(shown)
            .filter(|look| lesson.verdict(look).is_none());
        let asking = open.map(|look| look.stored.id()).collect();
        let found = self.outcome.exhibit(desk, &self.question, self.spent).await?;
        Ok(Exhibit { inquiry: self.number, asking, draft: self.draft.name.clone(), ..found })
    }

    /// Passes on the `outcome` of a change, after showing what came of it. One that failed may have changed something.
    pub async fn show_after<T>(&mut self, desk: &Desk, outcome: anyhow::Result<T>) -> anyhow::Result<T> {
        let shown = self.exhibit(desk).await.map(|exhibit| desk.show(exhibit));
        outcome.and_then(|done| shown.map(|()| done))
    }
}
