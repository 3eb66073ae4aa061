//! Open files and warm decoders, kept between requests.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use framesift_proto::{FrameIndex, Size, Version};
use image::RgbImage;

use super::convert::Converter;
use super::reader::Reader;
use super::{Clip, DecodeError};

/// A decoder holds about ten pictures, so this is some 200 MB: six decoders at 1080p.
const MAX_IDLE_PIXELS: u64 = 13_000_000;
const MAX_IDLE: usize = 16;

#[derive(Default)]
pub struct Decoders {
    /// The one used last is last.
    idle: Mutex<Vec<Warm>>,
}

struct Warm {
    clip: (PathBuf, Version),
    pixels: u64,
    reader: Reader,
    converter: Converter,
}

impl Decoders {
    pub fn picture(
        &self,
        clip: &Clip,
        frame: FrameIndex,
        size: Size,
        deadline: Instant,
    ) -> Result<RgbImage, DecodeError> {
        let mut warm = match self.take(clip, frame) {
            Some(warm) => warm,
            None => Warm {
                clip: (clip.path.clone(), clip.version.clone()),
                pixels: clip.size.pixels(),
                reader: Reader::open(&clip.path)?,
                converter: Converter::default(),
            },
        };
        // After a failure the reader is in no known state, and is dropped.
        let decoded = warm.reader.picture(clip, frame, deadline)?;
        let picture = warm.converter.upright_rgb(&decoded, clip.orientation, size)?;
        self.put(warm);
        Ok(picture)
    }

    /// The clip's decoder that is nearest before `frame`, or else its least recently used.
    fn take(&self, clip: &Clip, frame: FrameIndex) -> Option<Warm> {
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (nearest, _) = (idle.iter().enumerate())
            .filter(|(_, warm)| warm.clip.1 == clip.version && warm.clip.0 == clip.path)
            .min_by_key(|(_, warm)| warm.reader.distance_to(clip, frame).unwrap_or(u32::MAX))?;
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
