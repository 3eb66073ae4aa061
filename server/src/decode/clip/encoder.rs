//! A clip's pictures as H.264 of the kind that every player has: upright, in square pixels, 8-bit 4:2:0.

use std::sync::Arc;

use ffmpeg_next::codec::Parameters;
use framesift_proto::{FrameCount, FrameIndex, Seconds, Size};

use super::Setback;
use super::mp4::Mp4;
use super::passage::{Passage, ticks};
use super::x264::X264;
use super::yuv::Picture;
use crate::catalogue::Still;
use crate::clip::{Commission, Contents};
use crate::decode::reader::Reader;
use crate::frame_table::DecodeError;
use crate::render;

const UPRIGHT: u8 = 1;

pub struct Encoder<'a> {
    commission: &'a Commission<'a>,
    x264: X264,
    size: Size,
    /// The file being read, and its next frame.
    reading: Option<(Reader, usize)>,
    frames: FrameCount,
    /// In ticks: how long a frame usually lasts, and when the last one started.
    step: i64,
    last: i64,
}

pub fn of_stills(commission: &Commission, stills: &[Arc<Still>]) -> Result<Contents, Setback> {
    let (reel, mut encoder) = (commission.reel, Encoder::new(commission)?);
    let mut mp4 = Mp4::start(commission, encoder.parameters(), None, reel.during_us.start)?;
    for (at, still) in stills.iter().enumerate() {
        commission.deadline.check()?;
        let picture = match still.picture() {
            Err(problem) if problem.kind == framesift_proto::ProblemKind::DamagedFrame => continue,
            picture => render::resize(picture?, None, encoder.size)?,
        };
        encoder.add(
            Picture::Still(picture),
            Seconds(reel.duration.0 * at as f64 / stills.len() as f64),
            &mut mp4,
        )?;
    }
    let since = (!commission.is_small).then(|| "it is a folder of JPEGs".to_owned());
    Ok(Contents { re_encoded_since: since, ..encoder.finish(mp4)? })
}

impl<'a> Encoder<'a> {
    pub fn new(commission: &'a Commission<'a>) -> Result<Self, Setback> {
        let reel = commission.reel;
        let size = if commission.is_small { reel.small_size() } else { reel.size };
        let [width, height] = [size.width, size.height].map(|side| (side & !1).max(2));
        let step = (ticks(reel.duration) / reel.frames() as i64).max(1);
        Ok(Self {
            commission,
            x264: X264::start(commission, Size { width, height }, step)?,
            size: Size { width, height },
            reading: None,
            frames: FrameCount(0),
            step,
            last: -1,
        })
    }

    pub fn parameters(&self) -> Parameters {
        self.x264.parameters.clone()
    }

    /// Encodes the frames that the passage's packets up to this `offset` hold. One that is lost is left out.
    pub fn catch_up(&mut self, passage: &Passage, offset: usize, mp4: &mut Mp4) -> Result<(), Setback> {
        let (source, table) = (&passage.cut.source, &passage.cut.table);
        let (mut reader, mut next) = match self.reading.take().filter(|_| offset > 0) {
            Some(reading) => reading,
            None => (Reader::open(source)?, passage.frames.start),
        };
        while next < passage.frames.end && table.packets[next].0 <= passage.packets().start + offset as u32 {
            if let Some(picture) =
                reader.in_turn(source, table, FrameIndex(next as u64), self.commission.deadline)?
            {
                self.add(Picture::Decoded(picture, table.orientation), passage.time_of(next), mp4)?;
            }
            next += 1;
        }
        self.reading = Some((reader, next));
        Ok(())
    }

    fn add(&mut self, picture: Picture, time: Seconds, mp4: &mut Mp4) -> Result<(), Setback> {
        self.last = ticks(time).max(self.last + 1);
        self.frames.0 += 1;
        self.write(Some((picture, self.last)), mp4)
    }

    fn write(&mut self, picture: Option<(Picture, i64)>, mp4: &mut Mp4) -> Result<(), Setback> {
        for mut packet in self.x264.encode(picture)? {
            let left = ticks(self.commission.reel.duration) - packet.pts().unwrap_or(0);
            packet.set_duration(self.step.min(left).max(1));
            mp4.add_picture(packet)?;
        }
        Ok(())
    }

    pub fn finish(mut self, mut mp4: Mp4) -> Result<Contents, Setback> {
        if self.frames.0 == 0 {
            return Err(DecodeError::Damaged.into());
        }
        self.write(None, &mut mp4)?;
        mp4.finish(UPRIGHT)?;
        Ok(Contents::silent(self.commission.reel, self.frames, self.size, "h264"))
    }
}
