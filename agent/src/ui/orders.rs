//! All that the page can ask for. `agent/web/types.d.ts` has the same, with the answers.

use std::ops::Range;
use std::rc::Rc;

use anyhow::ensure;
use framesift_proto::Millis;
use serde::Deserialize;
use serde_json::{Value, json};

use super::ask::{self, Ask, Place};
use super::{Desk, errands};
use crate::report::{Format, html};
use crate::store::Stored;

#[derive(Deserialize)]
#[serde(tag = "order", rename_all = "snake_case")]
pub enum Order {
    Setup,
    Status,
    Exhibit,
    Stop,
    Similar {
        picture: i64,
    },
    /// No verdict takes an earlier one back.
    Judge {
        inquiry: u64,
        picture: i64,
        verdict: Option<bool>,
        passed: Vec<i64>,
    },
    Save {
        name: String,
        replace: bool,
    },
    /// No format means a report.
    Export {
        format: Option<Format>,
    },
    /// A stored picture to draw a region on.
    Backdrop {
        video: Place,
    },
    /// What a clip that has been quoted would cost now.
    Requote {
        name: String,
    },
    StopClip,

    // These spend.
    Search {
        ask: Ask,
        budget: String,
    },
    CarryOn {
        budget: String,
    },
    List,
    /// The frame at an instant, or one step before or after it.
    Frame {
        video: Place,
        at: Millis,
        step: i8,
    },
    Sharpen {
        pictures: Vec<i64>,
    },
    BuyBackdrop {
        video: Place,
    },
    Quote {
        video: Place,
        during: Range<Millis>,
        small: bool,
    },
    Clip {
        name: String,
    },
}

impl Order {
    pub async fn carry_out(self, desk: Rc<Desk>) -> anyhow::Result<Value> {
        Ok(match self {
            Self::Setup => desk.setup()?,
            Self::Status => desk.status(),
            Self::Exhibit => json!(*desk.exhibit.borrow()),
            Self::Stop => json!(desk.stop()),
            Self::Similar { picture } => {
                json!(desk.at_rest().await.map(|inquiry| inquiry.similar(Stored::with_id(picture))))
            }
            Self::Judge { inquiry: number, picture, verdict, passed } => {
                let mut inquiry = desk.paused().await?;
                ensure!(inquiry.number == number, "that answer was to another question than this one");
                let passed: Vec<_> = passed.into_iter().map(Stored::with_id).collect();
                let judged = inquiry.judge(Stored::with_id(picture), verdict, &passed);
                json!(inquiry.show_after(&desk, judged).await?)
            }
            Self::Save { name, replace } => {
                let mut inquiry = desk.paused().await?;
                let saved = inquiry.save(&name, replace);
                json!(inquiry.show_after(&desk, saved).await?)
            }
            Self::Export { format: Some(format) } => {
                json!(desk.paused().await?.render(&desk, format)?)
            }
            Self::Export { format: None } => {
                json!(html::render(&desk.paused().await?.exhibit(&desk).await?, &desk.store).await?)
            }
            Self::Backdrop { video } => {
                json!(desk.store.whole_frame(&desk.video(&video)?).await?.map(Stored::id))
            }
            Self::Requote { name } => desk.clips.describe(&name)?,
            Self::StopClip => json!(desk.clips.stop()),

            Self::Search { ask, budget } => {
                let budget = ask::budget(&budget)?;
                let asked = ask.resolve(&desk.sources, desk.features)?;
                json!(desk.start(Some(asked), budget))
            }
            Self::CarryOn { budget } => json!(desk.start(None, ask::budget(&budget)?)),
            Self::List => json!(errands::list(&desk).await?),
            Self::Frame { video, at, step } => {
                let mut inquiry = desk.paused().await?;
                let (video, frame) = inquiry.frame_by(&video, at, step)?;
                let instant = video.info.instant(video.timeline.start_of(frame));
                errands::frame(&desk, video, frame).await?;
                let studied = inquiry.study().await;
                inquiry.show_after(&desk, studied).await?;
                json!(instant)
            }
            Self::Sharpen { pictures } => {
                let mut inquiry = desk.paused().await?;
                let bought = errands::sharpen(&desk, inquiry.frames_of(&pictures)).await;
                json!(inquiry.show_after(&desk, bought).await?)
            }
            Self::BuyBackdrop { video } => json!(errands::backdrop(&desk, &video).await?.id()),
            Self::Quote { video, during, small } => {
                desk.clips.quote(&desk.tab, &video, &desk.video(&video)?, during, small).await?
            }
            Self::Clip { name } => json!(desk.clips.fetch(&desk.tab, &name).await?),
        })
    }
}
