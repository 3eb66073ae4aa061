//! What a ranking keeps: each video's shots, and its pictures' embeddings on sheets that are quick to read.

use std::collections::HashMap;
use std::ops::Range;

use framesift_belief::{Detail, View};
use framesift_proto::{Millis, Shots};
use futures_util::TryStreamExt;
use serde_json::json;

use super::{ALL_TIME, Store, Stored, WeightsId, crc};
use crate::footage::Video;

/// The looks that show a whole scene.
pub const SCENES: [Detail; 2] = [Detail::Standard, Detail::Wide];

/// Copies of some embeddings of one video.
#[derive(Default)]
pub struct Sheet {
    /// Each with what the store holds its frame by.
    pub pictures: Vec<(Stored, i64)>,
    /// As `matrix::packed` makes them.
    pub rows: Vec<u8>,
}

/// Each video's version and the names of its looks at a scene, for `json_each`.
fn keys<'a>(videos: impl IntoIterator<Item = &'a Video>) -> String {
    let key = |video: &Video| {
        let [standard, wide] =
            SCENES.map(|detail| video.framing.look(View { detail, ..View::default() }).to_string());
        json!([video.info.version, standard, wide])
    };
    json!(videos.into_iter().map(key).collect::<Vec<_>>()).to_string()
}

impl Store {
    /// All that was bought of each video's shots. The rest of time is untracked in it.
    pub async fn shots(&self, videos: &[Video]) -> anyhow::Result<Vec<Shots>> {
        let query =
            sqlx::query("SELECT key, shots, crc FROM json_each($1) JOIN shots ON version = value ->> 0");
        let mut all = vec![Shots::unknown(ALL_TIME); videos.len()];
        for (at, blob, sum) in self.rows::<(i64, Vec<u8>, i64)>(query.bind(keys(videos))).await? {
            if let Some(shots) = postcard::from_bytes(&blob).ok().filter(|_| crc(&blob) == sum) {
                all[at as usize] = shots;
            }
        }
        Ok(all)
    }

    pub async fn add_shots(
        &self,
        video: &Video,
        window: &Range<Millis>,
        bought: &Shots,
    ) -> anyhow::Result<()> {
        let add =
            |held: Option<Shots>| held.unwrap_or_else(|| Shots::unknown(ALL_TIME)).updated(window, bought);
        self.amend(["shots", "shots"], video, add).await
    }

    /// How many looks at a scene are held of each video that has any. It also counts them as searched now.
    pub async fn scenes_held(&self, videos: &[Video]) -> anyhow::Result<HashMap<usize, usize>> {
        let query = sqlx::query(
            "INSERT OR REPLACE INTO searched SELECT value ->> 0, unixepoch('subsec') FROM json_each($1);
             SELECT key, (SELECT count(*) FROM frames WHERE version = value ->> 0 AND look IN (value ->> 1, value ->> 2))
             FROM json_each($1)",
        );
        let counts: Vec<(i64, i64)> = self.rows(query.bind(keys(videos))).await?;
        Ok(counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(at, count)| (at as usize, count as usize))
            .collect())
    }

    /// Shows `read` every sheet of these videos, one at a time. A damaged one is thrown away, to be made again.
    pub async fn read_sheets(
        &self,
        videos: &[Video],
        weights: &WeightsId,
        mut read: impl FnMut(usize, Sheet),
    ) -> anyhow::Result<()> {
        let query = sqlx::query_as(
            "SELECT key, sheets.id, pictures, embeddings, crc FROM json_each($1)
             JOIN sheets ON version = value ->> 0 AND look = value ->> 1 AND weights = $2",
        );
        let (mut rows, mut damaged) =
            (query.bind(keys(videos)).bind(&weights.0).fetch(&self.database.pool), Vec::new());
        while let Some(row) = rows.try_next().await.map_err(|error| self.failure(&error))? {
            let (at, id, pictures, rows, sum): (i64, i64, Vec<u8>, Vec<u8>, i64) = row;
            match postcard::from_bytes(&pictures).ok().filter(|_| crc(&pictures) ^ crc(&rows) == sum) {
                Some(pictures) => read(at as usize, Sheet { pictures, rows }),
                None => damaged.push(id),
            }
        }
        drop(rows);
        for id in damaged {
            self.run(sqlx::query("DELETE FROM sheets WHERE id = $1").bind(id)).await?;
        }
        Ok(())
    }

    /// Only if the video's sheets still have `before` pictures, so that two agents never copy the same one.
    pub async fn add_sheet(
        &self,
        video: &Video,
        weights: &WeightsId,
        sheet: &Sheet,
        before: usize,
    ) -> anyhow::Result<()> {
        let query = sqlx::query(
            "INSERT INTO sheets (version, look, weights, count, crc, pictures, embeddings)
             SELECT $1, $2, $3, $4, $5, $6, $7
             WHERE (SELECT total(count) FROM sheets WHERE version = $1 AND look = $2 AND weights = $3) = $8",
        );
        let pictures = postcard::to_stdvec(&sheet.pictures)?;
        let query = query
            .bind(&video.info.version.0)
            .bind(video.framing.look(View::default()).to_string())
            .bind(&weights.0)
            .bind(sheet.pictures.len() as i64)
            .bind(crc(&pictures) ^ crc(&sheet.rows))
            .bind(&pictures)
            .bind(&sheet.rows)
            .bind(before as i64);
        self.run(query).await
    }
}
