//! What a ranking asks of a server besides frames.

use std::ops::Range;
use std::time::Duration;

use framesift_proto::{ByteCount, Millis, Shots, Speech, VideoId, VideoInfo};
use http::StatusCode;
use tokio::time::Instant;

use super::transport::Call;
use super::{Link, LinkError};

impl Link {
    /// `patience` is as for a track.
    pub async fn shots(
        &self,
        video: &VideoInfo,
        window: &Range<Millis>,
        max_bytes: ByteCount,
        patience: Option<Instant>,
    ) -> Result<Shots, LinkError> {
        let body = self.of_pass("shots", video, window, max_bytes, patience).await?;
        Shots::from_lean(&body).ok_or_else(|| LinkError::Untrustworthy("its shots make no sense".to_owned()))
    }

    /// The cues with `all` the words, or without those `any`, in these videos or in every one.
    /// `None` if the server is still reading subtitles at `patience`.
    pub async fn speech(
        &self,
        [all, any]: &[String; 2],
        videos: &[&VideoId],
        max_bytes: ByteCount,
        patience: Instant,
        may_read_bucket: bool,
    ) -> Result<Option<Speech>, LinkError> {
        let videos = videos.iter().map(|id| id.0.as_str()).collect::<Vec<_>>().join(",");
        loop {
            let left = patience.saturating_duration_since(Instant::now()).as_secs();
            let wait = if may_read_bucket { left.to_string() } else { String::new() };
            let fields = [("all", all), ("any", any), ("videos", &videos), ("wait", &wait)];
            let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
            let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
            let reply = self
                .send(Call::get(format!("v1/speech?{query}&max_bytes={}", max_bytes.0), max_bytes))
                .await?;
            if reply.status != StatusCode::ACCEPTED {
                let nonsense = |_| LinkError::Untrustworthy("its subtitles make no sense".to_owned());
                return serde_json::from_slice(&reply.body).map(Some).map_err(nonsense);
            }
            if left == 0 {
                return Ok(None);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
