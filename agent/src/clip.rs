//! Buys a stretch of video as an MP4: first its quote, then its bytes. Nothing here prints.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use framesift_proto::{ByteCount, ClipQuote, Seconds, VideoInfo};
use framesift_server::sha256;
use framesift_server::wire::IPV4_PACKET_HEADER;
use tempfile::TempPath;

use crate::link::{ClipOrder, LinkError};
use crate::site::Site;

/// On each side of a range, unless the user says otherwise.
pub const PADDING: Seconds = Seconds(2.0);
/// The payload of a full packet on Ethernet. Every other one is acknowledged.
const PACKET: u64 = 1448;

/// A clip that a server has made.
#[derive(Clone, Debug)]
pub struct Offer {
    pub quote: ClipQuote,
    order: ClipOrder,
}

impl Offer {
    /// About what fetching it to `out` will add to the bill on a sound link, less what an earlier try left.
    pub fn price(&self, out: &Path) -> ByteCount {
        let rest = self.quote.bytes.saturating_sub(self.arrived(out));
        rest + ByteCount(rest.0.div_ceil(PACKET) * IPV4_PACKET_HEADER * 3 / 2)
    }

    pub fn arrived(&self, out: &Path) -> ByteCount {
        ByteCount(self.unfinished(out).metadata().map_or(0, |file| file.len()))
    }

    /// Named for its content, so that only the same clip is ever added to it.
    fn unfinished(&self, out: &Path) -> PathBuf {
        folder_of(out).join(format!("framesift-{}.part", &self.quote.sha256[..16]))
    }
}

pub fn padded(range: Range<Seconds>, by: Seconds, video: &VideoInfo) -> Range<Seconds> {
    let within = |time: Seconds| Seconds(time.0.clamp(0.0, video.duration_s.0)).rounded();
    within(range.start - by)..within(range.end + by)
}

/// The server makes the clip to learn its size, which for a `small` one takes as long as decoding it.
pub async fn quote(
    site: &Site,
    video: &VideoInfo,
    range: Range<Seconds>,
    small: bool,
) -> Result<Offer, LinkError> {
    let order = ClipOrder::new(video, range, small);
    Ok(Offer { quote: site.link.quote(&order).await?, order })
}

/// For refusing before anything is spent.
pub fn check_destination(out: &Path, replace: bool) -> anyhow::Result<()> {
    if let Ok(there) = out.symlink_metadata() {
        ensure!(there.is_file(), "{} is there already, and is no plain file", out.display());
        ensure!(replace, "{} is there already; --force replaces it", out.display());
    }
    let is_folder = out.as_os_str().as_encoded_bytes().ends_with(b"/") || out.file_name().is_none();
    ensure!(!is_folder, "{} is not the name of a file", out.display());
    let trial = tempfile::tempfile_in(folder_of(out));
    trial.map(drop).with_context(|| format!("cannot write in {}", folder_of(out).display()))
}

/// `out` appears whole and verified, or not at all. What arrives is kept beside it, however this ends, and
/// the next call goes on from there. `progress` is told how much of the clip is there.
pub async fn fetch(
    site: &Site,
    offer: &Offer,
    out: &Path,
    replace: bool,
    mut progress: impl FnMut(ByteCount) + Send,
) -> anyhow::Result<()> {
    check_destination(out, replace)?;
    let (price, room) = (offer.price(out), site.link.room());
    ensure!(price <= room, "the clip would cost about {price}, and the budget has {room} left");

    let path = offer.unfinished(out);
    let cannot_write = || format!("cannot write {}", path.display());
    let mut file = claim(&path).with_context(cannot_write)?;
    let mut arrived = ByteCount(file.metadata()?.len());
    progress(arrived);
    let receiving = site.link.clip((&offer.order, &offer.quote), arrived, |bytes| {
        file.write_all(&bytes).with_context(cannot_write)?;
        arrived += ByteCount::of(&bytes);
        progress(arrived);
        Ok(())
    });
    if let Err(error) = receiving.await {
        if arrived.0 == 0 {
            std::fs::remove_file(&path).ok();
        }
        return Err(error);
    }
    let (expected, out) = (offer.quote.sha256.clone(), out.to_owned());
    tokio::task::spawn_blocking(move || finish(&file, &path, &expected, &out, replace)).await?
}

fn claim(path: &Path) -> anyhow::Result<File> {
    let file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("the same clip is being fetched already"),
        locked => Ok(locked.map(|()| file)?),
    }
}

fn finish(file: &File, path: &Path, expected: &str, out: &Path, replace: bool) -> anyhow::Result<()> {
    if sha256(file)? != expected {
        std::fs::remove_file(path)?;
        bail!("what arrived is not the clip that was quoted, and has been thrown away");
    }
    file.sync_all().with_context(|| format!("cannot write {}", path.display()))?;
    let mut whole = TempPath::try_from_path(path)?;
    whole.disable_cleanup(true);
    let placed = if replace { whole.persist(out) } else { whole.persist_noclobber(out) };
    placed.with_context(|| format!("the clip is in {}, and cannot become {}", path.display(), out.display()))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
