//! Where footage lies: in a folder, or in a bucket, where each byte read is paid for.

mod bucket;
mod folder;
mod pages;
pub mod paths;
#[cfg(feature = "ffmpeg")]
mod ranges;

use std::cell::Cell;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use framesift_proto::{ByteCount, Problem, ProblemKind, Version};
use jiff::Timestamp;

use bucket::Bucket;
#[cfg(feature = "ffmpeg")]
pub use ranges::Steering;

thread_local! {
    static READ_BY_THIS_THREAD: Cell<ByteCount> = const { Cell::new(ByteCount(0)) };
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum StorageError {
    #[error("the file is gone")]
    Gone,
    #[error("the file has changed since it was listed")]
    Changed,
    /// As for an object that is archived, or that these credentials may not read.
    #[error("the bucket refuses it: {0}")]
    Refused(String),
    /// It says nothing about the file, and may pass.
    #[error("the bucket cannot be read: {0}")]
    Failed(String),
}

impl From<StorageError> for Problem {
    fn from(error: StorageError) -> Self {
        let kind = match error {
            StorageError::Gone => ProblemKind::NotFound,
            StorageError::Changed => ProblemKind::Changed,
            StorageError::Refused(_) | StorageError::Failed(_) => ProblemKind::Unavailable,
        };
        kind.because(error)
    }
}

/// Differs whenever a file's content may.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub bytes: u64,
    /// When the inode changed, so that a copy that keeps the modification time is still noticed. For an
    /// object, a hash of its ETag.
    pub mark: i64,
}

pub struct Found {
    pub stamp: Stamp,
    pub written: Timestamp,
}

/// A file, or why it could not be looked at.
pub type Listed = (PathBuf, Result<Found, String>);

#[derive(Clone)]
pub enum Storage {
    Folder,
    Bucket(Arc<Bucket>),
}

impl Storage {
    /// Also the path that all files in it lie below. It fails if they cannot be listed.
    pub async fn open(path: &Path) -> anyhow::Result<(Self, PathBuf)> {
        let opening = async {
            if let Some(address) = path.to_str().and_then(|text| text.strip_prefix("s3://")) {
                let (bucket, root) = Bucket::open(address).await?;
                return anyhow::Ok((Self::Bucket(Arc::new(bucket)), root));
            }
            let root = path.canonicalize()?;
            if root.is_dir() {
                root.read_dir()?;
            }
            Ok((Self::Folder, root))
        };
        opening.await.with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn is_bucket(&self) -> bool {
        matches!(self, Self::Bucket(_))
    }

    /// It is told of each range that is read from a bucket.
    pub fn on_read(&self, listener: impl Fn(ByteCount) + Send + Sync + 'static) {
        if let Self::Bucket(bucket) = self {
            bucket.listener.set(Box::new(listener)).ok();
        }
    }

    /// Every file at or below `root` that is not hidden. It blocks.
    pub fn list<'a>(&self, root: &'a Path) -> Result<Box<dyn Iterator<Item = Listed> + 'a>, StorageError> {
        Ok(match self {
            Self::Folder => Box::new(folder::walk(root)),
            Self::Bucket(bucket) => Box::new(bucket.list(root)?.into_iter()),
        })
    }
}

pub trait Reading: Read + Seek + Send {}

impl<T: Read + Seek + Send> Reading for T {}

/// Only an object has steering.
#[cfg(feature = "ffmpeg")]
type Opened = (Box<dyn Reading>, Option<Arc<Steering>>);

/// A file as it was when it was listed.
#[derive(Clone)]
pub struct Source {
    pub path: Arc<Path>,
    pub stamp: Stamp,
    pub storage: Storage,
}

impl Source {
    /// Names the file as it was then, without reading it.
    pub fn identity(&self) -> Version {
        let Stamp { bytes, mark } = self.stamp;
        Version::of(&[self.path.as_os_str().as_bytes(), &bytes.to_le_bytes(), &mark.to_le_bytes()].concat())
    }

    /// For a demuxer. A local file may have changed since.
    #[cfg(feature = "ffmpeg")]
    pub fn open(&self) -> io::Result<Opened> {
        Ok(match &self.storage {
            Storage::Folder => (Box::new(std::fs::File::open(&self.path)?), None),
            Storage::Bucket(bucket) => {
                let ranges = ranges::Ranges::new(bucket.clone(), self.clone());
                let steering = ranges.steering.clone();
                (Box::new(ranges), Some(steering))
            }
        })
    }

    /// For a file that will be read whole, and must not have changed. It blocks.
    pub fn open_unchanged(&self) -> Result<Box<dyn Reading>, StorageError> {
        match &self.storage {
            Storage::Folder => folder::open_unchanged(self).map(|file| Box::new(file) as _),
            Storage::Bucket(bucket) => Ok(Box::new(io::Cursor::new(bucket.read(self, 0..self.stamp.bytes)?))),
        }
    }
}

/// Also how many bytes `work` read from a bucket.
pub fn metered<T>(work: impl FnOnce() -> T) -> (T, ByteCount) {
    READ_BY_THIS_THREAD.take();
    (work(), READ_BY_THIS_THREAD.take())
}
