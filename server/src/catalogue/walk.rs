//! Finds the files below a folder, without reading any.

use std::fmt::Write;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use framesift_proto::Version;
use jiff::Timestamp;
use walkdir::WalkDir;

/// Files are recognised by content. The extension only decides whether one that turns out not to
/// be a video is worth a mention.
#[rustfmt::skip]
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
        Self {
            bytes: metadata.len(),
            changed_ns: metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec()),
        }
    }

    pub fn identity(self, path: &Path) -> Version {
        Version::of(
            &[path.as_os_str().as_bytes(), &self.bytes.to_le_bytes(), &self.changed_ns.to_le_bytes()]
                .concat(),
        )
    }
}

pub struct Found {
    pub stamp: Stamp,
    pub written: Timestamp,
}

/// Every regular file that is not hidden, and whatever could not be looked at.
pub fn walk(root: &Path) -> impl Iterator<Item = (PathBuf, Result<Found, String>)> {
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
        let written = Timestamp::from_second(metadata.mtime()).unwrap_or_default();
        Some((entry.into_path(), Ok(Found { stamp: Stamp::of(&metadata), written })))
    })
}

/// The path below `root`, or the last part of `root` itself.
pub fn name(root: &Path, path: &Path) -> String {
    let below = path.strip_prefix(root).ok().filter(|below| !below.as_os_str().is_empty());
    text(below.or(path.file_name().map(Path::new)).unwrap_or(path))
}

/// Bytes that are not UTF-8 are spelt out, to keep names distinct.
pub fn text(path: &Path) -> String {
    path.as_os_str().as_bytes().utf8_chunks().fold(String::new(), |mut text, chunk| {
        write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii()).ok();
        text
    })
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension()
        .is_some_and(|extension| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub fn has_video_extension(path: &Path) -> bool {
    has_extension(path, VIDEO_EXTENSIONS)
}
