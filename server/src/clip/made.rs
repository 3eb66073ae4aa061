//! A clip on the server's disk.

use std::fmt::Write;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytes::Bytes;
use framesift_proto::{ByteCount, ClipQuote, FrameIndex, Problem, ProblemKind, Seconds, VideoInfo};
use ring::digest::{Context, SHA256};

use super::{Commission, Contents, Reel};
use crate::catalogue::Video;
use crate::frame_table::Deadline;
use crate::quarantine::Quarantine;
use crate::{decode, storage};

pub struct Clip {
    file: File,
    pub bytes: ByteCount,
    pub sha256: String,
    pub contents: Contents,
    /// As it was when the clip was made. So is the number of `first_frame`.
    pub video: VideoInfo,
    pub first_frame: FrameIndex,
    other_bytes: ByteCount,
    bucket_bytes: ByteCount,
}

impl Clip {
    /// It blocks.
    pub(super) fn make(
        folder: &Path,
        video: &Video,
        (reel, is_small): (&Reel, bool),
        most_bytes: ByteCount,
        quarantine: &Quarantine,
        deadline: &Deadline,
    ) -> Result<Self, Problem> {
        let file = tempfile::tempfile_in(folder).map_err(unwritable)?;
        let commission = Commission { reel, is_small, file: &file, most_bytes, quarantine, deadline };
        let (contents, bucket_bytes) = storage::metered(|| decode::make_clip(&commission));
        let (contents, bytes) = (contents?, ByteCount(file.metadata().map_err(unwritable)?.len()));
        if bytes > most_bytes {
            return Err(super::too_large(most_bytes));
        }
        let other_bytes = if is_small { reel.bytes } else { reel.small_bytes() };
        let first_frame = video.timeline.first_from(time_in(&video.info, contents.during_us.start));
        let (sha256, video) = (sha256(&file).map_err(unwritable)?, video.info.clone());
        Ok(Self { file, bytes, sha256, contents, video, first_frame, other_bytes, bucket_bytes })
    }

    /// With the times that it has in `video` now.
    pub fn quote(&self, video: &VideoInfo) -> ClipQuote {
        let contents = &self.contents;
        ClipQuote {
            bytes: self.bytes,
            other_bytes: self.other_bytes,
            bucket_bytes: self.bucket_bytes,
            sha256: self.sha256.clone(),
            start_s: time_in(video, contents.during_us.start),
            end_s: time_in(video, contents.during_us.end),
            duration_s: contents.duration.rounded(),
            frames: contents.frames,
            width: contents.size.width,
            height: contents.size.height,
            codec: contents.codec.to_owned(),
            re_encoded_since: contents.re_encoded_since.clone(),
            plays_in_browsers: contents.plays_in_browsers,
            sound: contents.sound,
        }
    }

    /// It blocks.
    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
    }
}

/// Of the whole file, in hexadecimal. It blocks.
pub fn sha256(file: &File) -> io::Result<String> {
    let (mut digest, mut buffer, mut at) = (Context::new(&SHA256), vec![0; 1 << 18], 0);
    while let length @ 1.. = file.read_at(&mut buffer, at)? {
        digest.update(&buffer[..length]);
        at += length as u64;
    }
    Ok(digest.finish().as_ref().iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x}").ok();
        text
    }))
}

pub(super) fn free_space(folder: &Path) -> Result<ByteCount, Problem> {
    let folder = File::open(folder).map_err(unwritable)?;
    // SAFETY: `statvfs` is plain integers, for which zero is valid.
    let mut disk: libc::statvfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and `disk` is what the call writes.
    if unsafe { libc::fstatvfs(folder.as_raw_fd(), &mut disk) } != 0 {
        return Err(unwritable(io::Error::last_os_error()));
    }
    Ok(ByteCount((disk.f_bavail as f64 * disk.f_frsize as f64) as u64))
}

fn time_in(video: &VideoInfo, instant_us: i64) -> Seconds {
    Seconds((instant_us - video.instant_us(Seconds(0.0))) as f64 / 1e6)
}

fn unwritable(error: io::Error) -> Problem {
    ProblemKind::Internal.because(format!("the server cannot keep a clip in its state folder: {error}"))
}
