//! What the page and the report ask of the store.

use framesift_proto::VideoInfo;

use super::{Store, Stored};

impl Stored {
    /// What a browser calls it. No other picture ever gets the same.
    pub fn id(self) -> i64 {
        self.0
    }

    pub fn with_id(id: i64) -> Self {
        Self(id)
    }
}

impl Store {
    /// The most detailed picture of a whole frame of this video. The name of any other look has an `@`.
    pub async fn whole_frame(&self, video: &VideoInfo) -> anyhow::Result<Option<Stored>> {
        let query = sqlx::query(
            "SELECT id FROM frames WHERE version = $1 AND look NOT LIKE '%@%' ORDER BY length(jpeg) DESC LIMIT 1",
        );
        Ok(self.rows(query.bind(&video.version.0)).await?.pop().map(|(id,)| Stored(id)))
    }
}
