//! The packets of a file's video stream, and a decoder for them.

use std::fs::File;
use std::path::Path;
use std::sync::Once;

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Dictionary, Error, Packet, Stream, codec, decoder, ffi, format, media};
use framesift_proto::MAX_PIXELS;

use crate::clip::{DecodeError, Place};

/// Containers and raw streams of video. Playlists and the like are absent, since they open other
/// files and URLs; so are the demuxers that take text or a still picture for a video.
const FORMATS: &str = "asf,av1,avi,dhav,dv,flv,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nut,obu,ogg,rm,vc1,wtv,yuv4mpegpipe";
/// A demuxer that has found nothing usable this many times in a row is not going to.
const MAX_BAD_READS: usize = 1000;

impl Place {
    pub fn of(packet: &Packet) -> Self {
        Self {
            offset: Some(packet.position() as i64).filter(|offset| *offset >= 0),
            pts: packet.pts(),
            dts: packet.dts(),
        }
    }

    /// Timestamps decide only where there is no offset, since a raw stream's are made up after a seek.
    pub fn is_same(self, other: Self) -> bool {
        match self.offset.zip(other.offset) {
            Some((one, another)) => {
                one == another && (self.pts == other.pts || self.pts.zip(other.pts).is_none())
            }
            None => self.pts.is_some() && self.pts == other.pts,
        }
    }
}

pub struct Demuxer {
    input: Input,
    stream: usize,
}

impl Demuxer {
    pub fn open(path: &Path) -> Result<Self, DecodeError> {
        static QUIET: Once = Once::new();
        QUIET.call_once(|| ffmpeg_next::log::set_level(ffmpeg_next::log::Level::Quiet));

        // libav is handed the open file and no protocol, so a name is never taken for a URL.
        let options = Dictionary::from_iter([("format_whitelist", FORMATS), ("protocol_whitelist", "none")]);
        let hint = path
            .extension()
            .and_then(|extension| extension.to_str())
            .map(|extension| format!("video.{extension}"));
        let io = StreamIo::from_read_seek(File::open(path)?)?;
        let mut input = format::input_from_stream(io, hint.as_deref(), Some(options))
            .map_err(|_| DecodeError::Unrecognised)?;

        // As ffmpeg does: the largest picture, and never cover art.
        let pixels = |stream: &Stream| {
            // SAFETY: the parameters live as long as the stream.
            let parameters = unsafe { &*stream.parameters().as_ptr() };
            i64::from(parameters.width) * i64::from(parameters.height)
        };
        let stream = (input.streams())
            .filter(|stream| stream.parameters().medium() == media::Type::Video)
            .filter(|stream| !stream.disposition().contains(Disposition::ATTACHED_PIC))
            .min_by_key(|stream| (!stream.disposition().contains(Disposition::DEFAULT), -pixels(stream)))
            .ok_or(DecodeError::NoVideo)?
            .index();
        for mut other in input.streams_mut().filter(|other| other.index() != stream) {
            // SAFETY: the stream belongs to `input`, which is borrowed mutably.
            unsafe { (*other.as_mut_ptr()).discard = ffi::AVDiscard::AVDISCARD_ALL };
        }
        Ok(Self { input, stream })
    }

    pub fn stream(&self) -> Stream<'_> {
        self.input.stream(self.stream).expect("streams are never removed")
    }

    /// On one thread: requests are what runs in parallel, and frame threads would hold pictures back.
    pub fn decoder(&self) -> Result<decoder::Video, DecodeError> {
        let parameters = self.stream().parameters();
        let codec = decoder::find(parameters.id()).ok_or(Error::DecoderNotFound)?;
        let options =
            Dictionary::from_iter([("threads", "1"), ("max_pixels", MAX_PIXELS.to_string().as_str())]);
        Ok(decoder::Video(
            codec::Context::from_parameters(parameters)?.decoder().open_as_with(codec, options)?,
        ))
    }

    /// `None` at the end, or where a cut-off file stops making sense.
    pub fn next_packet(&mut self) -> Result<Option<Packet>, DecodeError> {
        let mut bad_reads = 0;
        while bad_reads < MAX_BAD_READS {
            let mut packet = Packet::empty();
            match packet.read(&mut self.input) {
                // To a decoder an empty packet means the end.
                Ok(()) if packet.stream() == self.stream && packet.size() > 0 => return Ok(Some(packet)),
                Ok(()) => {}
                Err(Error::InvalidData | Error::Other { errno: libc::EAGAIN }) => bad_reads += 1,
                Err(Error::Other { errno: libc::EIO }) if self.has_io_error() => {
                    return Err(std::io::Error::from_raw_os_error(libc::EIO).into());
                }
                Err(_) => break,
            }
        }
        Ok(None)
    }

    /// Some demuxers report the end of a cut-off file as EIO too.
    fn has_io_error(&self) -> bool {
        // SAFETY: an input that was opened on a stream has an IO context.
        unsafe {
            (*(*self.input.as_ptr()).pb).error < 0 && (*(*self.input.as_ptr()).pb).error != ffi::AVERROR_EOF
        }
    }

    /// Tries to go to `place` or a little before it. Where it lands is for the caller to check.
    pub fn seek(&mut self, place: Place) -> bool {
        // SAFETY: an open input has a format.
        let flags = unsafe { (*(*self.input.as_ptr()).iformat).flags };
        let unreliable_times = flags & (ffi::AVFMT_TS_DISCONT | ffi::AVFMT_NOTIMESTAMPS) != 0;
        let target = match place.offset {
            Some(offset) if unreliable_times => Some((offset, ffi::AVSEEK_FLAG_BYTE)),
            _ => place.pts.or(place.dts).map(|time| (time, ffi::AVSEEK_FLAG_BACKWARD)),
        };
        // SAFETY: the input is open and the stream is one of its own.
        target.is_some_and(|(to, how)| unsafe { ffi::av_seek_frame(self.input.as_mut_ptr(), self.stream as i32, to, how) } >= 0)
    }
}

pub fn checksum(packet: &Packet) -> u32 {
    crc32fast::hash(packet.data().unwrap_or_default())
}
