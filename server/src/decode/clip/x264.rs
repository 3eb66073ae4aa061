//! Scales pictures and has x264 encode them, on a thread beside the one that decodes.
//!
//! x264's own threads are not used. Under a ceiling on the rate they plan by how far the others have got, so the
//! same pictures would not give the same bytes.

use std::sync::mpsc::{self, Receiver, Sender};

use ffmpeg_next::codec::{self, Parameters};
use ffmpeg_next::format::Pixel;
use ffmpeg_next::{Dictionary, Error, Packet, color, encoder};
use framesift_proto::Size;

use super::passage::TICKS;
use super::yuv::{Picture, ToYuv};
use crate::clip::{BUFFER, Commission};
use crate::frame_table::DecodeError;

/// The pictures that wait for it take about 24 MB, or are one.
const WAITING_PIXELS: u64 = 16_000_000;

pub struct X264 {
    pub parameters: Parameters,
    /// With their ticks, and `None` for the end. Each is answered with the packets that it let out.
    pictures: Sender<Option<(Picture, i64)>>,
    answers: Receiver<Result<Vec<Packet>, DecodeError>>,
    unanswered: u64,
    most_unanswered: u64,
}

impl X264 {
    /// A frame usually lasts `step` ticks.
    pub fn start(commission: &Commission, size: Size, step: i64) -> Result<Self, DecodeError> {
        let mut x264 = open(commission, size, step)?;
        let ((pictures, waiting), (answer, answers)) = (mpsc::channel(), mpsc::channel());
        let parameters = Parameters::from(&x264);
        std::thread::Builder::new().name("x264".to_owned()).spawn(move || {
            let mut to_yuv = ToYuv::new(size);
            waiting.iter().try_for_each(|picture| answer.send(encode(&mut x264, &mut to_yuv, picture))).ok();
        })?;
        let most_unanswered = (WAITING_PIXELS / commission.reel.size.pixels()).clamp(1, 16);
        Ok(Self { parameters, pictures, answers, unanswered: 0, most_unanswered })
    }

    /// Returns packets of earlier pictures, or after the last all that are left. Which ones does not depend on
    /// timing, since the muxer's bytes follow from the order in which it gets pictures and sound.
    pub fn encode(&mut self, picture: Option<(Picture, i64)>) -> Result<Vec<Packet>, DecodeError> {
        let (may_wait, mut packets) = (if picture.is_some() { self.most_unanswered } else { 0 }, Vec::new());
        self.pictures.send(picture).map_err(|_| Error::Bug)?;
        self.unanswered += 1;
        while self.unanswered > may_wait {
            packets.extend(self.answers.recv().map_err(|_| Error::Bug)??);
            self.unanswered -= 1;
        }
        Ok(packets)
    }
}

fn open(commission: &Commission, size: Size, step: i64) -> Result<encoder::video::Encoder, DecodeError> {
    let reel = commission.reel;
    let absent =
        || DecodeError::Unsupported("the server's FFmpeg has no libx264 to encode it with".to_owned());
    let codec = encoder::find_by_name("libx264").ok_or_else(absent)?;
    let mut x264 = codec::Context::new_with_codec(codec).encoder().video()?;
    x264.set_width(size.width);
    x264.set_height(size.height);
    x264.set_aspect_ratio((1, 1));
    x264.set_format(Pixel::YUV420P);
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
    Ok(x264.open_with(options)?)
}

fn encode(
    x264: &mut encoder::video::Encoder,
    to_yuv: &mut ToYuv,
    picture: Option<(Picture, i64)>,
) -> Result<Vec<Packet>, DecodeError> {
    match picture {
        Some((picture, ticks)) => {
            let mut picture = to_yuv.convert(picture)?;
            picture.set_pts(Some(ticks));
            x264.send_frame(&picture)?;
        }
        None => x264.send_eof()?,
    }
    let next = || {
        let mut packet = Packet::empty();
        x264.receive_packet(&mut packet).ok().map(|()| packet)
    };
    Ok(std::iter::from_fn(next).collect())
}
