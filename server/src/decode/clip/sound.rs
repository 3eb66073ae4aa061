//! A clip's sound, kept in time with its pictures. AAC and MP3 are copied, and the rest becomes AAC.

use std::collections::VecDeque;

use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Packet, Stream, decoder, ffi, media};
use framesift_proto::{Seconds, Sound};

use super::Setback;
use super::aac::Aac;
use super::mp4::{Mp4, fields, setup};
use super::passage::Passage;
use crate::decode::demux::Demuxer;

/// Sound runs on unbroken while it is no further than this from where it belongs, which nobody notices.
pub const SLIP: Seconds = Seconds(0.04);
/// A file's sound may go on this long after its pictures, into the next file's.
const OVERHANG: Seconds = Seconds(0.5);
/// Timestamps that move against the clip's time by more than this have started again.
const RESTART: Seconds = Seconds(0.5);
/// Sound that claims to be further ahead of the pictures is on the other side of such a restart.
const MOST_AHEAD: Seconds = Seconds(10.0);
/// The muxer refuses MP3 at lower rates.
const LEAST_MP3_RATE: i32 = 16_000;

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub rate: i32,
    pub channels: i32,
}

impl Shape {
    pub fn of(parameters: &Parameters) -> Self {
        Self { rate: fields(parameters).sample_rate, channels: fields(parameters).ch_layout.nb_channels }
    }
}

enum Way {
    Silent,
    /// With where the last packet ended, in samples.
    Copied(Parameters, Option<i64>),
    Encoded(Aac),
}

pub struct Soundtrack {
    way: Way,
    /// Of the file being read, unless it has no sound.
    file: Option<Timing>,
    /// Where that file's pictures end in the clip.
    end: Seconds,
}

struct Timing {
    /// A unit of its pictures' timestamps, and of its sound's.
    ticks: [f64; 2],
    /// What makes a time in the file a time in the clip, and the latest picture's there.
    anchor: Option<(Seconds, Seconds)>,
    until: Seconds,
    is_done: bool,
}

impl Soundtrack {
    pub fn new(first: &Demuxer, encoded_as: Option<Shape>, is_small: bool) -> Result<Self, Setback> {
        let parameters = stream_of(first).map(|stream| stream.parameters().clone());
        let is_copyable = |it: &Parameters| {
            it.id() == Id::AAC || (it.id() == Id::MP3 && Shape::of(it).rate >= LEAST_MP3_RATE)
        };
        let way = match (encoded_as, parameters) {
            (None, None) => Way::Silent,
            (None, Some(parameters)) if !is_small && is_copyable(&parameters) => {
                Way::Copied(parameters, None)
            }
            (None, Some(parameters)) => Way::Encoded(Aac::new(Shape::of(&parameters), is_small)?),
            (Some(shape), _) => Way::Encoded(Aac::new(shape, is_small)?),
        };
        Ok(Self { way, file: None, end: Seconds(0.0) })
    }

    pub fn parameters(&self) -> Option<Parameters> {
        match &self.way {
            Way::Silent => None,
            Way::Copied(parameters, _) => Some(parameters.clone()),
            Way::Encoded(aac) => Some(aac.parameters()),
        }
    }

    /// Returns the stream to listen to.
    pub fn start_file(
        &mut self,
        demuxer: &Demuxer,
        passage: &Passage,
        is_last: bool,
    ) -> Result<Option<usize>, Setback> {
        let stream = stream_of(demuxer);
        let is_alike = |one: &Parameters, other: &Parameters| {
            (one.id(), Shape::of(one), setup(one)) == (other.id(), Shape::of(other), setup(other))
        };
        match (&mut self.way, stream.as_ref().map(Stream::parameters)) {
            (Way::Silent, None) => {}
            (Way::Silent, Some(own)) => return Err(Setback::SoundChanges(Shape::of(&own))),
            (Way::Copied(first, _), Some(own)) if is_alike(first, &own) => {}
            (Way::Copied(first, _), _) => return Err(Setback::SoundChanges(Shape::of(first))),
            (Way::Encoded(aac), own) => aac.start_file(own),
        }
        self.end = passage.end();
        self.file = stream.as_ref().map(|stream| Timing {
            ticks: [demuxer.stream().time_base(), stream.time_base()].map(f64::from),
            anchor: None,
            until: if is_last { self.end } else { self.end + OVERHANG },
            is_done: false,
        });
        Ok(stream.map(|stream| stream.index()))
    }

    /// `picture` is shown at this `time` of the clip.
    pub fn keep_time_with(&mut self, picture: &Packet, time: Seconds) {
        if let Some((file, stamp)) = self.file.as_mut().zip(picture.pts().or(picture.dts())) {
            let shift = time - Seconds(stamp as f64 * file.ticks[0]);
            let known =
                file.anchor.map(|(known, _)| known).filter(|known| (*known - shift).0.abs() < RESTART.0);
            file.anchor = Some((known.unwrap_or(shift), time));
        }
    }

    /// Packets wait in `heard` until a picture has told the time.
    pub fn take(&mut self, heard: &mut VecDeque<Packet>, mp4: &mut Mp4) -> Result<(), Setback> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let Some((shift, now)) = file.anchor else { return Ok(()) };
        for packet in heard.drain(..) {
            let time =
                packet.pts().or(packet.dts()).map(|stamp| shift + Seconds(stamp as f64 * file.ticks[1]));
            if let Some(time) = time.filter(|time| *time >= file.until || *time > now + MOST_AHEAD) {
                file.is_done |= time >= file.until && now + MOST_AHEAD > file.until;
                continue;
            }
            match &mut self.way {
                Way::Silent => {}
                Way::Copied(parameters, next) => copy(packet, time, parameters, next, mp4)?,
                Way::Encoded(aac) => aac.add(packet, time, file.until, mp4)?,
            }
        }
        Ok(())
    }

    pub fn wants_more(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.anchor.is_some() && !file.is_done)
    }

    pub fn end_file(&mut self, mp4: &mut Mp4) -> Result<(), Setback> {
        match &mut self.way {
            Way::Encoded(aac) if self.file.is_none() => aac.fill(self.end, mp4),
            _ => Ok(()),
        }
    }

    pub fn finish(self, mp4: &mut Mp4) -> Result<Sound, Setback> {
        Ok(match self.way {
            Way::Silent | Way::Copied(_, None) => Sound::None,
            Way::Copied(..) => Sound::Copied,
            Way::Encoded(aac) => aac.finish(self.end, mp4).map(|()| Sound::ReEncoded)?,
        })
    }
}

/// Straight after the packet before, unless it belongs well before or after that.
fn copy(
    mut packet: Packet,
    time: Option<Seconds>,
    parameters: &Parameters,
    next: &mut Option<i64>,
    mp4: &mut Mp4,
) -> Result<(), Setback> {
    let samples = |time: Seconds| (time.0 * f64::from(Shape::of(parameters).rate)).round() as i64;
    // SAFETY: the parameters are alive, and only read. A container's own durations may be rounded to milliseconds.
    let length =
        unsafe { ffi::av_get_audio_frame_duration2(parameters.as_ptr().cast_mut(), packet.size() as i32) };
    let length = if length > 0 { i64::from(length) } else { 1024 };
    let (due, slip) = (time.map(samples).or(*next).unwrap_or(0), samples(SLIP).max(length / 2));
    let start = match *next {
        // A decoder needs one packet before the first that is heard.
        None if due + 2 * length <= 0 => return Ok(()),
        Some(next) if due < next - slip => return Ok(()),
        Some(next) if due <= next + slip => next,
        _ => due,
    };
    *next = Some(start + length);
    packet.set_pts(Some(start));
    packet.set_dts(Some(start));
    packet.set_duration(length);
    mp4.add_sound(packet)
}

/// The one that a player would choose, of those that can be decoded.
fn stream_of(demuxer: &Demuxer) -> Option<Stream<'_>> {
    let is_sound = |it: &Parameters| {
        let Shape { rate, channels } = Shape::of(it);
        it.medium() == media::Type::Audio && rate > 0 && channels > 0 && decoder::find(it.id()).is_some()
    };
    let sounds = demuxer.streams().filter(|stream| is_sound(&stream.parameters()));
    sounds.min_by_key(|stream| !stream.disposition().contains(Disposition::DEFAULT))
}
