//! One walk over the folder. Only files that are new or changed are read.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

use super::stills::{self, Still};
use super::{Entry, Footage, Video};

/// Files are recognised by content. The extension only decides whether one that turns out not to
/// be a video is worth a mention.
const VIDEO_EXTENSIONS: &[&str] = &[
    "264", "265", "3gp", "asf", "avi", "dav", "flv", "h264", "h265", "hevc", "ivf", "m2ts", "m4v", "mjpeg",
    "mjpg", "mkv", "mov", "mp4", "mpeg", "mpg", "mts", "mxf", "ogv", "ts", "vob", "webm", "wmv", "y4m",
];

/// Differs whenever a file's content may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub bytes: u64,
    /// Of the inode, so that a copy that keeps the modification time is still noticed.
    pub changed_ns: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { bytes: metadata.len(), changed_ns: metadata.ctime() * 1_000_000_000 + metadata.ctime_nsec() }
    }
}

pub struct Scanner {
    footage: Footage,
    stop: CancellationToken,
    known: HashMap<PathBuf, (Stamp, Entry)>,
}

impl Scanner {
    pub fn new(footage: Footage, stop: CancellationToken) -> Self {
        Self { footage, stop, known: HashMap::new() }
    }

    /// Also returns how long the walk took, without the reading of files.
    pub fn scan(&mut self) -> (BTreeMap<String, Entry>, Duration) {
        let started = Instant::now();
        let (mut entries, mut files, mut images) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (path, found) in self.walk() {
            match found {
                Ok(stamp) if stills::is_jpeg(&path) => images.push(Still { path, stamp }),
                Ok(stamp) => files.push((path, stamp)),
                Err(reason) => drop(entries.insert(self.name(&path), Err(reason))),
            }
        }
        for (path, sequence) in stills::sequences(images) {
            let name = self.name(&path);
            entries.insert(
                name.clone(),
                Video::from_stills(name, sequence, self.footage.image_rate).map(Arc::new),
            );
        }
        let walking = started.elapsed();

        let mut before = std::mem::take(&mut self.known);
        for (path, stamp) in files.into_iter().take_while(|_| !self.stop.is_cancelled()) {
            let name = self.name(&path);
            let expected = path == self.footage.root || has_video_extension(&path);
            let entry = before.remove(&path).filter(|(known, _)| *known == stamp).map_or_else(
                || {
                    let entry = Video::from_file(name.clone(), &path, stamp, &self.stop).map(Arc::new);
                    if let (Err(reason), true) = (&entry, expected) {
                        tracing::info!("skipping {name:?}: {reason}");
                    }
                    entry
                },
                |(_, entry)| entry,
            );
            if entry.is_ok() || expected {
                entries.insert(name, entry.clone());
            }
            self.known.insert(path, (stamp, entry));
        }
        (entries, walking)
    }

    /// Every regular file that is not hidden, and whatever could not be looked at.
    fn walk(&self) -> impl Iterator<Item = (PathBuf, Result<Stamp, String>)> {
        let root = &self.footage.root;
        let visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_bytes().starts_with(b".");
        WalkDir::new(root).into_iter().filter_entry(visible).filter_map(move |entry| {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => return Some((error.path()?.to_owned(), Err(error.io_error()?.to_string()))),
            };
            let path = entry.path();
            if entry.path_is_symlink() && !path.canonicalize().is_ok_and(|target| target.starts_with(root)) {
                let matters = path.is_dir() || has_video_extension(path);
                return matters
                    .then(|| (path.to_owned(), Err("it is a link that leads out of the folder".to_owned())));
            }
            let metadata = path.metadata().ok().filter(Metadata::is_file)?;
            Some((entry.into_path(), Ok(Stamp::of(&metadata))))
        })
    }

    /// The path below the folder. Bytes that are not UTF-8 are spelt out, to keep names distinct.
    fn name(&self, path: &Path) -> String {
        let below = path.strip_prefix(&self.footage.root).ok().filter(|below| !below.as_os_str().is_empty());
        let below = below.map_or(path.file_name().unwrap_or(path.as_os_str()), Path::as_os_str);
        below.as_bytes().utf8_chunks().fold(String::new(), |mut name, chunk| {
            write!(name, "{}{}", chunk.valid(), chunk.invalid().escape_ascii()).ok();
            name
        })
    }
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn has_video_extension(path: &Path) -> bool {
    has_extension(path, VIDEO_EXTENSIONS)
}
