//! What a clip is made from, and what came of it.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use framesift_proto::{ByteCount, FrameCount, Problem, ProblemKind, Seconds, Size, Sound, Version};
use jiff::Timestamp;

use crate::catalogue::Still;
use crate::frame_table::{Deadline, FrameTable};
use crate::quarantine::Quarantine;
use crate::storage::Source;

const SMALL_PIXELS: f64 = 640.0 * 360.0;
/// Powers of two, so that a file that has grown a little still gives the same small clip.
const SMALL_BITS_A_SECOND: (u64, u64) = (1 << 15, 1 << 18);
const MOST_BITS_A_SECOND: u64 = 1 << 27;
pub const SMALL_SOUND_BITS_A_SECOND: usize = 24_000;
/// The encoder may run this far ahead of its rate.
pub const BUFFER: Seconds = Seconds(2.0);

/// The frames that were asked for.
pub struct Reel {
    /// The same for the same pictures, though their file has grown or their camera's oldest files have gone.
    pub identity: Version,
    pub stock: Stock,
    /// As `VideoInfo::instant_us` counts.
    pub during_us: Range<i64>,
    pub has_clock: bool,
    /// Gaps between files left out.
    pub duration: Seconds,
    /// Upright, in square pixels.
    pub size: Size,
    /// About what it takes where it lies.
    pub bytes: ByteCount,
}

/// At least one frame, in order.
pub enum Stock {
    Stills(Vec<Arc<Still>>),
    Files(Vec<Cut>),
}

/// Some frames of one file.
pub struct Cut {
    pub source: Source,
    pub table: Arc<FrameTable>,
    pub frames: Range<usize>,
    /// The instant at which the file starts, and the clock's seconds for each of its own.
    pub placed: (i64, f64),
}

impl Cut {
    pub fn instant_us(&self, frame: usize) -> i64 {
        self.placed.0 + (self.table.times[frame].0 * self.placed.1 * 1e6).round() as i64
    }
}

impl Reel {
    pub fn frames(&self) -> usize {
        match &self.stock {
            Stock::Stills(stills) => stills.len(),
            Stock::Files(cuts) => cuts.iter().map(|cut| cut.frames.len()).sum(),
        }
    }

    pub fn small_size(&self) -> Size {
        let scale = (SMALL_PIXELS / self.size.pixels() as f64).sqrt().min(1.0);
        let [width, height] =
            [self.size.width, self.size.height].map(|side| (f64::from(side) * scale).round() as u32);
        Size { width, height }
    }

    /// At most a third of the footage's own, where that leaves enough to see.
    pub fn small_bits_a_second(&self) -> u64 {
        1 << (self.bits_a_second() / 3).clamp(SMALL_BITS_A_SECOND.0, SMALL_BITS_A_SECOND.1).ilog2()
    }

    /// For an original that cannot be copied. More would be spent on the flaws of its first encoding.
    pub fn full_bits_a_second(&self) -> u64 {
        1 << (3 * self.bits_a_second()).clamp(SMALL_BITS_A_SECOND.1, MOST_BITS_A_SECOND).ilog2()
    }

    fn bits_a_second(&self) -> u64 {
        (8.0 * self.bytes.0 as f64 / self.duration.0).min(1e12) as u64
    }

    /// About the most that a small clip of it takes.
    pub fn small_bytes(&self) -> ByteCount {
        let pictures = self.small_bits_a_second() as f64 * (self.duration + BUFFER).0;
        // The MP4's tables take about as much again as a third of the sound.
        let rest = SMALL_SOUND_BITS_A_SECOND as f64 * self.duration.0 * 4.0 / 3.0;
        ByteCount(((pictures + rest) / 8.0) as u64)
    }

    pub fn clock_at(&self, instant_us: i64) -> Option<Timestamp> {
        Timestamp::from_microsecond(instant_us).ok().filter(|_| self.has_clock)
    }
}

/// One clip to make.
pub struct Commission<'a> {
    pub reel: &'a Reel,
    pub is_small: bool,
    /// It is overwritten.
    pub file: &'a File,
    pub most_bytes: ByteCount,
    pub quarantine: &'a Quarantine,
    pub deadline: &'a Deadline,
}

/// What the MP4 turned out to hold.
pub struct Contents {
    pub during_us: Range<i64>,
    pub duration: Seconds,
    pub frames: FrameCount,
    pub size: Size,
    pub codec: &'static str,
    pub re_encoded_since: Option<String>,
    pub plays_in_browsers: bool,
    pub sound: Sound,
}

impl Contents {
    /// Of just the pictures that were asked for.
    pub fn silent(reel: &Reel, frames: FrameCount, size: Size, codec: &'static str) -> Self {
        let (during_us, duration) = (reel.during_us.clone(), reel.duration);
        Self {
            during_us,
            duration,
            frames,
            size,
            codec,
            re_encoded_since: None,
            plays_in_browsers: true,
            sound: Sound::None,
        }
    }
}

pub fn too_large(most: ByteCount) -> Problem {
    let why = if most < framesift_proto::MAX_CLIP_BYTES {
        "the server's disk has room for"
    } else {
        "a clip may have"
    };
    ProblemKind::ReplyTooLarge
        .because(format!("it takes more than the {most} that {why}; ask for less, or a small one"))
}
