//! What is said in the footage, from its subtitles. They are read when first asked for, and each file only once.

mod lines;
mod scripts;
mod words;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use framesift_proto::{Cue, Skipped, Speech, Version, VideoId};
use tokio::runtime::Handle;

pub use lines::Line;
use scripts::Script;
use words::Words;

use crate::catalogue::Snapshot;
use crate::database::{Database, Schema};
use crate::quarantine::Quarantine;

/// `file` is a source's identity, and `lines` its `Line`s in postcard. All of it can be read again.
const SCHEMA: Schema = Schema {
    name: "speech",
    sqlite: &["CREATE TABLE scripts (
        file TEXT PRIMARY KEY,
        lines BLOB NOT NULL,
        served_at INTEGER NOT NULL DEFAULT (unixepoch())
    ) STRICT"],
    postgres: &[],
    is_synced: false,
    shrinks: false,
};
/// About 2,000 hours of talk, and 300 MB.
const MOST_LINES: usize = 2_000_000;
const MOST_CUES: usize = 1000;
const LONGEST_TEXT: usize = 300;

pub struct Question {
    pub must: String,
    pub may: String,
    /// Empty for all.
    pub videos: HashSet<VideoId>,
    /// Whether videos in a bucket may be read for their embedded subtitles, which is paid for.
    pub may_read_bucket: bool,
}

/// Its calls block.
pub struct Transcripts {
    kept: Database,
    quarantine: Arc<Quarantine>,
    words: Words,
    /// How many lines of each file are in `words`.
    indexed: HashMap<Version, usize>,
}

impl Transcripts {
    pub async fn open(path: &Path, quarantine: Arc<Quarantine>) -> anyhow::Result<Self> {
        let kept = Database::open_file(path, &SCHEMA).await?;
        Ok(Self { kept, quarantine, words: Words::new()?, indexed: HashMap::new() })
    }

    pub fn search(&mut self, footage: &Snapshot, question: &Question) -> anyhow::Result<Speech> {
        let mut scripts: HashMap<Version, Vec<Script>> = HashMap::new();
        Script::all(footage)
            .into_iter()
            .for_each(|it| scripts.entry(it.source.identity()).or_default().push(it));
        let gone: Vec<_> =
            self.indexed.extract_if(|file, _| !scripts.contains_key(file)).map(|(file, _)| file).collect();
        scripts.retain(|_, uses| {
            uses.retain(|it| question.videos.is_empty() || question.videos.contains(&it.video.info.id));
            !uses.is_empty()
        });
        let unread = self.update(&scripts, &gone, question.may_read_bucket).or_else(|error| {
            (self.words, self.indexed) = (Words::new()?, HashMap::new());
            Err(error)
        })?;

        let within = (!question.videos.is_empty()).then(|| scripts.keys().collect());
        let (found, matches) = self.words.search([&question.must, &question.may], within, MOST_CUES)?;
        let mut cues = Vec::new();
        for (file, mut line, score) in found {
            line.text.truncate(line.text.floor_char_boundary(LONGEST_TEXT));
            cues.extend(scripts.get(&file).into_iter().flatten().map(|Script { video, file, .. }| {
                let [start_ms, end_ms] =
                    [line.start, line.end].map(|time| video.instant_in_file(*file, time));
                Cue { video: video.info.id.clone(), start_ms, end_ms, text: line.text.clone(), score }
            }));
        }
        // Ties would otherwise fall in the order in which files were read.
        cues.sort_by(|one, other| {
            other
                .score
                .total_cmp(&one.score)
                .then_with(|| (&one.video, one.start_ms).cmp(&(&other.video, other.start_ms)))
        });
        let (count, first_unread) =
            (unread.len() as u64, unread.into_iter().min_by(|one, other| one.name.cmp(&other.name)));
        Ok(Speech { cues, matches: matches as u64, unread: count, first_unread })
    }

    /// Returns the files that could not be read. They are tried again the next time.
    fn update(
        &mut self,
        scripts: &HashMap<Version, Vec<Script>>,
        gone: &[Version],
        may_read_bucket: bool,
    ) -> anyhow::Result<Vec<Skipped>> {
        let new: Vec<_> = scripts.iter().filter(|(file, _)| !self.indexed.contains_key(file)).collect();
        if new.is_empty() && gone.is_empty() {
            return Ok(Vec::new());
        }
        let (editor, mut unread, mut count) =
            (self.words.edit()?, Vec::new(), self.indexed.values().sum::<usize>());
        gone.iter().for_each(|file| editor.remove(file));
        for (file, uses) in new {
            let lines = self.lines(file, &uses[0], may_read_bucket).and_then(|lines| {
                anyhow::ensure!(
                    count + lines.len() <= MOST_LINES,
                    "one server searches no more than {MOST_LINES} cues"
                );
                Ok(lines)
            });
            match lines {
                Ok(lines) => {
                    count += lines.len();
                    self.indexed.insert(file.clone(), lines.len());
                    editor.add(file, lines)?;
                }
                Err(error) => unread.push(Skipped {
                    name: uses[0].source.path.file_name().unwrap_or_default().display().to_string(),
                    reason: error.to_string(),
                }),
            }
        }
        editor.commit()?;
        // Another process may be serving other files.
        let expire = sqlx::query(
            "UPDATE scripts SET served_at = unixepoch() WHERE file IN (SELECT value FROM json_each($1));
             DELETE FROM scripts WHERE served_at < unixepoch('now', '-30 days')",
        );
        let served = serde_json::to_string(&Vec::from_iter(self.indexed.keys()))?;
        Handle::current().block_on(expire.bind(served).execute(&self.kept.pool))?;
        Ok(unread)
    }

    fn lines(&self, file: &Version, script: &Script, may_read_bucket: bool) -> anyhow::Result<Vec<Line>> {
        let asking =
            sqlx::query_scalar::<_, Vec<u8>>("SELECT lines FROM scripts WHERE file = $1").bind(&file.0);
        let kept = Handle::current().block_on(asking.fetch_optional(&self.kept.pool))?;
        if let Some(lines) = kept.and_then(|kept| postcard::from_bytes(&kept).ok()) {
            return Ok(lines);
        }
        let is_free = script.is_sidecar || !script.source.storage.is_bucket();
        anyhow::ensure!(
            is_free || may_read_bucket,
            "it is in a bucket, and is read only for a request that waits"
        );
        let lines = script.read(&self.quarantine)?;
        let keeping =
            sqlx::query("INSERT OR REPLACE INTO scripts (file, lines) VALUES ($1, $2)").bind(&file.0);
        Handle::current().block_on(keeping.bind(postcard::to_stdvec(&lines)?).execute(&self.kept.pool))?;
        Ok(lines)
    }
}
