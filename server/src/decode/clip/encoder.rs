//! A clip's pictures as H.264 of the kind that every player has: upright, in square pixels, 8-bit 4:2:0.

use std::sync::Arc;

use ffmpeg_next::codec::{self, Parameters};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::software::scaling::{self, Flags};
use ffmpeg_next::{Dictionary, Packet, color, encoder, frame};
use framesift_proto::{FrameCount, FrameIndex, Seconds, Size};
use image::RgbImage;

use super::Setback;
use super::mp4::Mp4;
use super::passage::{Passage, TICKS, ticks};
use crate::catalogue::Still;
use crate::clip::{BUFFER, Commission, Contents};
use crate::decode::convert::Converter;
use crate::decode::reader::Reader;
use crate::frame_table::DecodeError;
use crate::render;

const UPRIGHT: u8 = 1;

pub struct Encoder<'a> {
    commission: &'a Commission<'a>,
    x264: encoder::video::Encoder,
    size: Size,
    converter: Converter,
    to_yuv: scaling::Context,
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
        encoder.add(&picture, Seconds(reel.duration.0 * at as f64 / stills.len() as f64), &mut mp4)?;
    }
    let since = (!commission.is_small).then(|| "it is a folder of JPEGs".to_owned());
    Ok(Contents { re_encoded_since: since, ..encoder.finish(mp4)? })
}

impl<'a> Encoder<'a> {
    pub fn new(commission: &'a Commission<'a>) -> Result<Self, Setback> {
        let reel = commission.reel;
        let size = if commission.is_small { reel.small_size() } else { reel.size };
        let [width, height] = [size.width, size.height].map(|side| (side & !1).max(2));
        let absent =
            || DecodeError::Unsupported("the server's FFmpeg has no libx264 to encode it with".to_owned());
        let codec = encoder::find_by_name("libx264").ok_or_else(absent)?;
        let step = (ticks(reel.duration) / reel.frames() as i64).max(1);

        let mut x264 = codec::Context::new_with_codec(codec).encoder().video()?;
        x264.set_width(width);
        x264.set_height(height);
        x264.set_aspect_ratio((1, 1));
        x264.set_format(Pixel::YUV420P);
        // What swscale makes unless it is told otherwise.
        x264.set_colorspace(color::Space::SMPTE170M);
        x264.set_color_range(color::Range::MPEG);
        x264.set_time_base((1, TICKS));
        x264.set_frame_rate(Some((TICKS, step as i32)));
        x264.set_flags(codec::Flags::GLOBAL_HEADER);
        // On one thread and whatever the processor, the same pictures give the same bytes.
        let mut options = Dictionary::from_iter([("threads", "1"), ("x264-params", "cpu-independent=1")]);
        let (preset, quality, rate) = match commission.is_small {
            true => ("veryfast", "30", reel.small_bits_a_second()),
            // It looks at no pictures ahead, which at full size would fill a small server's memory.
            false => ("superfast", "17", reel.full_bits_a_second()),
        };
        options.set("preset", preset);
        options.set("crf", quality);
        options.set("maxrate", &rate.to_string());
        options.set("bufsize", &(rate as f64 * BUFFER.0).to_string());
        let flags = Flags::BILINEAR | Flags::ACCURATE_RND | Flags::BITEXACT;
        Ok(Self {
            commission,
            x264: x264.open_with(options)?,
            size: Size { width, height },
            converter: Converter::default(),
            to_yuv: scaling::Context::get(Pixel::RGB24, width, height, Pixel::YUV420P, width, height, flags)?,
            reading: None,
            frames: FrameCount(0),
            step,
            last: -1,
        })
    }

    pub fn parameters(&self) -> Parameters {
        Parameters::from(&self.x264)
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
                let picture = self.converter.upright_rgb(&picture, table.orientation, None, self.size)?;
                self.add(&picture, passage.time_of(next), mp4)?;
            }
            next += 1;
        }
        self.reading = Some((reader, next));
        Ok(())
    }

    fn add(&mut self, picture: &RgbImage, time: Seconds, mp4: &mut Mp4) -> Result<(), Setback> {
        let mut rgb = frame::Video::new(Pixel::RGB24, self.size.width, self.size.height);
        let stride = rgb.stride(0);
        for (row, pixels) in
            rgb.data_mut(0).chunks_mut(stride).zip(picture.chunks(3 * self.size.width as usize))
        {
            row[..pixels.len()].copy_from_slice(pixels);
        }
        let mut yuv = frame::Video::empty();
        self.to_yuv.run(&rgb, &mut yuv)?;
        self.last = ticks(time).max(self.last + 1);
        yuv.set_pts(Some(self.last));
        self.x264.send_frame(&yuv)?;
        self.frames.0 += 1;
        self.write(mp4)
    }

    fn write(&mut self, mp4: &mut Mp4) -> Result<(), Setback> {
        let mut packet = Packet::empty();
        while self.x264.receive_packet(&mut packet).is_ok() {
            let left = ticks(self.commission.reel.duration) - packet.pts().unwrap_or(0);
            packet.set_duration(self.step.min(left).max(1));
            mp4.add_picture(std::mem::replace(&mut packet, Packet::empty()))?;
        }
        Ok(())
    }

    pub fn finish(mut self, mut mp4: Mp4) -> Result<Contents, Setback> {
        if self.frames.0 == 0 {
            return Err(DecodeError::Damaged.into());
        }
        self.x264.send_eof()?;
        self.write(&mut mp4)?;
        mp4.finish(UPRIGHT)?;
        Ok(Contents::silent(self.commission.reel, self.frames, self.size, "h264"))
    }
}
