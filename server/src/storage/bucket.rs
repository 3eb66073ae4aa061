//! An S3 bucket. An object's path is `s3://BUCKET/KEY`.

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::ensure;
use bytes::Bytes;
use framesift_proto::{ByteCount, Version};

use jiff::Timestamp;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use ring::digest::{SHA256, digest};
use tokio::runtime::Handle;

use super::{Found, Listed, READ_BY_THIS_THREAD, Source, Stamp, StorageError, pages, paths};

/// Throttling and other passing failures are retried for this long. After that the agent is told to try again.
const RETRY_FOR: Duration = Duration::from_secs(15);
const CACHE_BYTES: u64 = 64_000_000;
/// Only a JPEG is read in one piece, and none that can be decoded is larger.
const LARGEST_READ: u64 = 100_000_000;

type Listener = Box<dyn Fn(ByteCount) + Send + Sync>;

pub struct Bucket {
    store: AmazonS3,
    /// `s3://BUCKET`
    top: PathBuf,
    runtime: Handle,
    /// By an object's identity, and a block's number in it.
    #[cfg_attr(not(feature = "ffmpeg"), expect(dead_code, reason = "only a demuxer reads ranges"))]
    pub(super) blocks: Cache<(Version, u64), Bytes>,
    pub(super) listener: OnceLock<Listener>,
}

impl Bucket {
    /// `address` is `BUCKET/PREFIX`. Also returns the prefix's path.
    pub async fn open(address: &str) -> anyhow::Result<(Self, PathBuf)> {
        let (name, prefix) = address.split_once('/').unwrap_or((address, ""));
        ensure!(!name.is_empty(), "it names no bucket");
        crate::cryptography().as_ref().clone().install_default().ok();
        let retry = RetryConfig { retry_timeout: RETRY_FOR, max_retries: 20, ..RetryConfig::default() };
        let builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry);
        // As for AWS's own tools, an endpoint that says http:// means it.
        let is_plain = [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint]
            .iter()
            .any(|key| builder.get_config_value(key).is_some_and(|url| url.starts_with("http://")));
        let store = if is_plain { builder.with_allow_http(true) } else { builder }.build()?;

        let prefix = Key::parse(prefix)?;
        pages::try_first(&store, &prefix).await.map_err(|error| anyhow::anyhow!(cause(&error)))?;
        let weight = |_: &_, block: &Bytes| block.len() as u32 + 200;
        let blocks =
            Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(CACHE_BYTES).weigher(weight);
        let top = PathBuf::from(format!("s3://{name}"));
        let root = PathBuf::from(format!("s3://{name}/{prefix}").trim_end_matches('/'));
        Ok((
            Self {
                store,
                top,
                runtime: Handle::current(),
                blocks: blocks.build(),
                listener: OnceLock::new(),
            },
            root,
        ))
    }

    /// All pages or none, so that a failure is not taken for deleted files. It blocks.
    pub fn list(&self, root: &Path) -> Result<Vec<Listed>, StorageError> {
        let prefix = self.key(root)?;
        let listed = |object: ObjectMeta| {
            let written = Timestamp::from_second(object.last_modified.timestamp()).unwrap_or_default();
            (self.top.join(object.location.as_ref()), Ok(Found { stamp: stamp(&object), written }))
        };
        // Consoles mark a folder with an empty object.
        let is_visible = |object: &ObjectMeta| {
            let mut below = object.location.prefix_match(&prefix).into_iter().flatten();
            object.size > 0 && !below.any(|part| part.as_ref().starts_with('.'))
        };
        let unusable = |key: String| {
            let path = format!("{}/{key}{}", self.top.display(), if key.ends_with('/') { "*" } else { "" });
            (
                path.into(),
                Err(format!("a key such as {key:?}, with `//`, `./` or a control character, cannot be read")),
            )
        };
        let listing = async {
            let keys = pages::all(&self.store, &prefix).await?;
            let mut all: Vec<_> = keys.objects.into_iter().filter(is_visible).map(listed).collect();
            all.extend(keys.unusable.into_iter().map(unusable));
            if all.is_empty() && root != self.top {
                match self.store.head(&prefix).await {
                    Err(object_store::Error::NotFound { .. }) => {}
                    // To credentials that may list only this prefix, S3 does not say that a key is missing.
                    Err(object_store::Error::PermissionDenied { .. })
                        if !paths::has_video_extension(root) => {}
                    one => all.extend(Some(one?).filter(|object| object.size > 0).map(listed)),
                }
            }
            Ok(all)
        };
        self.runtime.block_on(listing).map_err(|error| StorageError::Failed(cause(&error)))
    }

    /// It blocks.
    pub fn read(&self, source: &Source, range: Range<u64>) -> Result<Bytes, StorageError> {
        let (key, length) = (self.key(&source.path)?, range.end - range.start);
        if length > LARGEST_READ {
            return Ok(Bytes::new());
        }
        let reading = async {
            let reply = self.store.get_opts(&key, GetOptions::new().with_range(Some(range))).await?;
            READ_BY_THIS_THREAD.set(READ_BY_THIS_THREAD.get() + ByteCount(length));
            self.listener.get().inspect(|listener| listener(ByteCount(length)));
            Ok((stamp(&reply.meta), reply.bytes().await?))
        };
        match self.runtime.block_on(reading) {
            Ok((stamp, bytes)) if stamp == source.stamp && bytes.len() as u64 == length => Ok(bytes),
            Ok(_) => Err(StorageError::Changed),
            Err(object_store::Error::NotFound { .. }) => Err(StorageError::Gone),
            Err(error @ object_store::Error::PermissionDenied { .. }) => {
                Err(StorageError::Refused(cause(&error)))
            }
            // It has been replaced by a shorter one.
            Err(error) if cause(&error) == "InvalidRange" => Err(StorageError::Changed),
            Err(error) => Err(StorageError::Failed(cause(&error))),
        }
    }

    fn key(&self, path: &Path) -> Result<Key, StorageError> {
        let below = path.strip_prefix(&self.top).ok().and_then(Path::to_str);
        below.and_then(|key| Key::parse(key).ok()).ok_or(StorageError::Gone)
    }
}

fn stamp(object: &ObjectMeta) -> Stamp {
    // Some services quote an ETag in a header and not in a listing.
    let tag = object.e_tag.as_deref().map(|tag| tag.trim_matches('"'));
    let hash =
        |tag: &str| digest(&SHA256, tag.as_bytes()).as_ref().first_chunk().copied().map(i64::from_le_bytes);
    Stamp { bytes: object.size, mark: tag.and_then(hash).unwrap_or(object.last_modified.timestamp()) }
}

/// Of S3's answer only the code is kept, since the rest may repeat the request's credentials.
fn cause(error: &object_store::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn Error), |error| (*error).source());
    let text = causes.last().unwrap_or(error).to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    code.map_or_else(|| text.split('<').next().unwrap_or_default(), |(code, _)| code).trim().to_owned()
}
