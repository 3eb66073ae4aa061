//! Charges for a frame, or for some of a clip.

use axum::Extension;
use axum::extract::FromRequestParts;
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::IntoResponseParts;
use framesift_proto::{ByteCount, FrameIndex, Problem, ProblemKind, VideoInfo, header};

use super::problem::{Refusal, method_not_allowed};
use super::{App, Authorised};
use crate::ledger::{Item, Payer, Receipt};

/// Who pays for a request, and from which budget.
pub struct Buyer {
    payer: Payer,
    budget: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Buyer {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Refusal> {
        // axum answers HEAD with the GET handler, which would charge for bytes that are not sent.
        if request.method == Method::HEAD {
            return Err(method_not_allowed().into());
        }
        let payer: Payer = request
            .extensions
            .remove()
            .ok_or_else(|| ProblemKind::Internal.because("the route is not guarded"))?;
        let named = request.headers.get(header::BUDGET).map(|id| id.to_str().unwrap_or_default());
        Ok(Self { budget: named.unwrap_or(&payer.0).to_owned(), payer })
    }
}

impl Buyer {
    pub fn item(self, video: &VideoInfo, instant_us: i64, look: String) -> Item {
        let (video, video_name, version) = (video.id.clone(), video.name.clone(), video.version.clone());
        Item { payer: self.payer, budget: self.budget, video, video_name, version, instant_us, look }
    }
}

/// Last of all, so that a request that fails is charged nothing. The reply must have the parts that this returns.
pub async fn charge(
    app: &App,
    item: Item,
    frame: FrameIndex,
    bytes: ByteCount,
) -> Result<(Receipt, impl IntoResponseParts + use<>), Problem> {
    let paid = Extension(Authorised { payer: item.payer.clone(), charged: bytes });
    let receipt = app.ledger.charge(item, frame, bytes).await?;
    app.metrics.charged(receipt.cost);
    Ok((
        receipt,
        ([(header::COST, receipt.cost.to_string()), (header::LEFT, receipt.left.to_string())], paid),
    ))
}
