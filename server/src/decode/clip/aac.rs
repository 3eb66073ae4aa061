//! Sound of any kind, as one unbroken track of AAC in one channel or two.

use ffmpeg_next::codec::{self, Id, Parameters};
use ffmpeg_next::format::Sample;
use ffmpeg_next::format::sample::Type;
use ffmpeg_next::{ChannelLayout, Dictionary, Error, Packet, decoder, encoder, frame};
use framesift_proto::Seconds;

use super::Setback;
use super::mp4::Mp4;
use super::sound::{SLIP, Shape};
use crate::clip::SMALL_SOUND_BITS_A_SECOND;

/// Those of AAC's that players have.
const RATES: [i32; 9] = [8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000];
const FORMAT: Sample = Sample::F32(Type::Planar);
const FRAME: usize = 1024;
const BITS_A_SAMPLE: usize = 2;
const MICROSECONDS: f64 = 1e6;

pub struct Aac {
    encoder: encoder::audio::Encoder,
    decoder: Option<decoder::Audio>,
    layout: ChannelLayout,
    /// For each channel, what does not fill a frame yet.
    waiting: Vec<Vec<f32>>,
    /// Samples that the encoder has been given.
    sent: i64,
}

impl Aac {
    pub fn new(source: Shape, is_small: bool) -> Result<Self, Setback> {
        let rate = RATES.into_iter().find(|rate| *rate >= source.rate).unwrap_or(RATES[RATES.len() - 1]);
        let is_stereo = source.channels == 2 && !is_small;
        let (layout, channels) =
            if is_stereo { (ChannelLayout::STEREO, 2) } else { (ChannelLayout::MONO, 1) };
        let codec = encoder::find(Id::AAC).ok_or(Error::EncoderNotFound)?;
        let mut encoder = codec::Context::new_with_codec(codec).encoder().audio()?;
        encoder.set_rate(rate);
        encoder.set_format(FORMAT);
        encoder.set_channel_layout(layout);
        encoder.set_time_base((1, rate));
        let full = (BITS_A_SAMPLE * rate as usize).max(SMALL_SOUND_BITS_A_SECOND) * channels;
        encoder.set_bit_rate(if is_small { SMALL_SOUND_BITS_A_SECOND } else { full });
        encoder.set_flags(codec::Flags::GLOBAL_HEADER | codec::Flags::BITEXACT);
        let encoder = encoder.open_with(Dictionary::from_iter([("aac_coder", "fast")]))?;
        Ok(Self { encoder, decoder: None, layout, waiting: vec![Vec::new(); channels], sent: 0 })
    }

    pub fn parameters(&self) -> Parameters {
        Parameters::from(&self.encoder)
    }

    /// Sound that cannot be decoded is silence.
    pub fn start_file(&mut self, parameters: Option<Parameters>) {
        self.decoder = parameters.and_then(|parameters| {
            let mut decoder = codec::Context::from_parameters(parameters).ok()?.decoder();
            decoder.set_packet_time_base((1, MICROSECONDS as i32));
            decoder.audio().ok()
        });
    }

    /// `time` is the clip's. Without one the packet follows the one before.
    pub fn add(
        &mut self,
        mut packet: Packet,
        time: Option<Seconds>,
        until: Seconds,
        mp4: &mut Mp4,
    ) -> Result<(), Setback> {
        packet.set_pts(time.map(|time| (time.0 * MICROSECONDS) as i64));
        packet.set_dts(None);
        let mut frame = frame::Audio::empty();
        self.decoder.as_mut().map(|decoder| decoder.send_packet(&packet));
        while self.decoder.as_mut().is_some_and(|decoder| decoder.receive_frame(&mut frame).is_ok()) {
            let time = frame.pts().map(|time| Seconds(time as f64 / MICROSECONDS));
            let slip = if self.position() == 0 { 0 } else { self.samples(SLIP) };
            let due = time.map_or(self.position(), |time| self.samples(time));
            if let Some(time) = time.filter(|_| due > self.position() + slip) {
                self.fill(time, mp4)?;
            }
            let early = Some(self.position() - due).filter(|early| *early > slip).unwrap_or(0) as usize;
            let room = (self.samples(until) - self.position()).max(0) as usize;
            let (rate, channels) = (self.encoder.rate(), self.waiting.len());
            for (channel, waiting) in self.waiting.iter_mut().enumerate() {
                let levels = levels(&frame, (channels == usize::from(frame.channels())).then_some(channel));
                waiting.extend(resampled(&levels, frame.rate(), rate).skip(early).take(room));
            }
            self.encode(FRAME, mp4)?;
        }
        Ok(())
    }

    /// With silence.
    pub fn fill(&mut self, until: Seconds, mp4: &mut Mp4) -> Result<(), Setback> {
        while let missing @ 1.. = (self.samples(until) - self.position()).min(FRAME as i64) {
            self.waiting.iter_mut().for_each(|waiting| waiting.resize(waiting.len() + missing as usize, 0.0));
            self.encode(FRAME, mp4)?;
        }
        Ok(())
    }

    pub fn finish(mut self, end: Seconds, mp4: &mut Mp4) -> Result<(), Setback> {
        self.fill(end, mp4)?;
        self.encode(1, mp4)?;
        self.encoder.send_eof()?;
        self.write(mp4)
    }

    /// For as long as at least so many samples are waiting.
    fn encode(&mut self, least: usize, mp4: &mut Mp4) -> Result<(), Setback> {
        while self.waiting[0].len() >= least {
            let length = self.waiting[0].len().min(FRAME);
            let mut frame = frame::Audio::new(FORMAT, length, self.layout);
            for (channel, waiting) in self.waiting.iter_mut().enumerate() {
                frame.plane_mut(channel).copy_from_slice(waiting.drain(..length).as_slice());
            }
            frame.set_rate(self.encoder.rate());
            frame.set_pts(Some(self.sent));
            self.sent += length as i64;
            self.encoder.send_frame(&frame)?;
            self.write(mp4)?;
        }
        Ok(())
    }

    fn write(&mut self, mp4: &mut Mp4) -> Result<(), Setback> {
        let mut packet = Packet::empty();
        while self.encoder.receive_packet(&mut packet).is_ok() {
            mp4.add_sound(std::mem::replace(&mut packet, Packet::empty()))?;
        }
        Ok(())
    }

    fn position(&self) -> i64 {
        self.sent + self.waiting[0].len() as i64
    }

    fn samples(&self, time: Seconds) -> i64 {
        (time.0 * f64::from(self.encoder.rate())).round() as i64
    }
}

/// Of one channel or the mean of all, from -1 to 1.
fn levels(frame: &frame::Audio, channel: Option<usize>) -> Vec<f32> {
    let (all, width) = (usize::from(frame.channels()), frame.format().bytes());
    let level = |channel: usize, at: usize| {
        let (plane, at) = if frame.is_planar() { (channel, at) } else { (0, at * all + channel) };
        let bytes = &frame.data(plane)[at * width..];
        let level = match frame.format() {
            Sample::U8(_) => bytes.first().map(|level| f32::from(*level) / 128.0 - 1.0),
            Sample::I16(_) => bytes.first_chunk().map(|it| f32::from(i16::from_ne_bytes(*it)) / 32_768.0),
            Sample::I32(_) => bytes.first_chunk().map(|it| i32::from_ne_bytes(*it) as f32 / i32::MAX as f32),
            Sample::I64(_) => bytes.first_chunk().map(|it| i64::from_ne_bytes(*it) as f32 / i64::MAX as f32),
            Sample::F32(_) => bytes.first_chunk().map(|it| f32::from_ne_bytes(*it)),
            Sample::F64(_) => bytes.first_chunk().map(|it| f64::from_ne_bytes(*it) as f32),
            Sample::None => None,
        };
        level.filter(|level| level.is_finite()).map_or(0.0, |level| level.clamp(-1.0, 1.0))
    };
    let channels = channel.map_or(0..all, |channel| channel..channel + 1);
    let mean = |at: usize| {
        channels.clone().map(|channel| level(channel, at)).sum::<f32>() / channels.len().max(1) as f32
    };
    (0..frame.samples()).map(mean).collect()
}

/// By straight lines. The rates differ only for a rate that AAC lacks, or a camera whose rate was changed.
fn resampled(levels: &[f32], from: u32, to: u32) -> impl Iterator<Item = f32> {
    let length = (levels.len() as f64 * f64::from(to) / f64::from(from.max(1))).round() as usize;
    (0..length).map(move |at| {
        let (before, part) =
            (at * levels.len() / length, (at * levels.len() % length) as f32 / length as f32);
        levels[before] * (1.0 - part) + levels[(before + 1).min(levels.len() - 1)] * part
    })
}
