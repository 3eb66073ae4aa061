//! What is kept between requests: open files, warm decoders, and small copies of frames near those asked for.

use std::collections::{BTreeSet, HashMap};

use std::sync::{Mutex, PoisonError};

use framesift_proto::{Crop, FrameIndex, Size, Version};
use image::RgbImage;
use moka::policy::EvictionPolicy;
use moka::sync::Cache;

use super::convert::Converter;
use super::reader::Reader;
use crate::frame_table::{Deadline, DecodeError, FrameTable};
use crate::storage::Source;

/// A decoder holds about ten pictures, so this is some 150 MB: four decoders at 1080p.
const MAX_IDLE_PIXELS: u64 = 9_000_000;
const MAX_IDLE: usize = 16;
const COPIES_BYTES: u64 = 48_000_000;
const MAX_COPY_PIXELS: u64 = 512 * 512;
/// A request this near an earlier one is taken for a search that is closing in on something.
const CLOSING_IN: u64 = 24;
const MAX_VISITS: usize = 20_000;

pub struct Decoders {
    /// The one used last is last.
    idle: Mutex<Vec<Warm>>,
    copies: Cache<(Version, FrameIndex, Size), RgbImage>,
    visits: Mutex<Visits>,
}

struct Warm {
    /// The file's identity, and its content.
    file: (Version, Version),
    pixels: u64,
    reader: Reader,
    converter: Converter,
}

#[derive(Default)]
struct Visits {
    frames: HashMap<Version, BTreeSet<u64>>,
    count: usize,
}

impl Visits {
    /// Returns how far `frame` is from the nearest that was asked for before.
    fn add(&mut self, table: &FrameTable, FrameIndex(frame): FrameIndex) -> Option<u64> {
        if self.count == MAX_VISITS {
            *self = Self::default();
        }
        self.count += 1;
        let frames = self.frames.entry(table.content.clone()).or_default();
        frames.insert(frame);
        let neighbours =
            frames.range(..frame).next_back().into_iter().chain(frames.range(frame + 1..).next());
        neighbours.map(|other| other.abs_diff(frame)).min()
    }
}

impl Default for Decoders {
    fn default() -> Self {
        // The default policy admits only what has been asked for often, which a copy never has.
        let copies = Cache::builder().eviction_policy(EvictionPolicy::lru()).max_capacity(COPIES_BYTES);
        Self {
            idle: Mutex::default(),
            copies: copies.weigher(|_, copy: &RgbImage| copy.len() as u32 + 200).build(),
            visits: Mutex::default(),
        }
    }
}

impl Decoders {
    /// A frame or a crop of it, upright, scaled to `size`. It blocks.
    pub fn picture(
        &self,
        source: &Source,
        table: &FrameTable,
        frame: FrameIndex,
        crop: Option<(Crop, Size)>,
        size: Size,
        deadline: &Deadline,
    ) -> Result<RgbImage, DecodeError> {
        let nearest = self
            .visits
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .add(table, frame)
            .filter(|_| crop.is_none());
        if let Some(copy) = self.copies.get(&(table.content.clone(), frame, size)).filter(|_| crop.is_none())
        {
            return Ok(copy);
        }
        let mut warm = match self.take(source, table, frame) {
            Some(warm) => warm,
            None => Warm {
                file: (source.identity(), table.content.clone()),
                pixels: table.size.pixels(),
                reader: Reader::open(source)?,
                converter: Converter::default(),
            },
        };

        // A bisection goes on within half its last step. Copying those frames costs about two packets
        // each, which pays only where getting here again would cost more.
        let way = u64::from(warm.reader.distance_to(table, frame).unwrap_or_else(|| table.depth_of(frame)));
        let worth_it = |step: &u64| *step <= CLOSING_IN && 3 * step < way && size.pixels() <= MAX_COPY_PIXELS;
        let reach = nearest.filter(worth_it).unwrap_or(0) / 2;
        let mut asked = Err(DecodeError::Damaged);
        for each in (frame.0.saturating_sub(reach)..=(frame.0 + reach).min(table.packets.len() as u64 - 1))
            .map(FrameIndex)
        {
            let picture = match warm.reader.picture(source, table, each, deadline) {
                Ok(decoded) => warm.converter.upright_rgb(&decoded, table.orientation, crop, size)?,
                Err(DecodeError::Damaged) => continue,
                // The reader is in no known state, and is dropped.
                Err(error) => return asked.or(Err(error)),
            };
            if each == frame {
                asked = Ok(picture)
            } else {
                self.copies.insert((table.content.clone(), each, size), picture)
            }
        }
        self.put(warm);
        asked
    }

    /// The file's decoder that is nearest before `frame`, or else its least recently used.
    fn take(&self, source: &Source, table: &FrameTable, frame: FrameIndex) -> Option<Warm> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let wanted = (source.identity(), table.content.clone());
        let (nearest, _) = (idle.iter().enumerate())
            .filter(|(_, warm)| warm.file == wanted)
            .min_by_key(|(_, warm)| warm.reader.distance_to(table, frame).unwrap_or(u32::MAX))?;
        Some(idle.remove(nearest))
    }

    fn put(&self, warm: Warm) {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push(warm);
        while idle.len() > MAX_IDLE
            || (idle.len() > 1 && idle.iter().map(|warm| warm.pixels).sum::<u64>() > MAX_IDLE_PIXELS)
        {
            idle.remove(0);
        }
    }
}
