//! The packets of a file's video stream, and a decoder for them.

use std::collections::HashSet;
use std::sync::{Arc, Once};

use ffmpeg_next::format::context::{Input, StreamIo};
use ffmpeg_next::format::stream::Disposition;
use ffmpeg_next::{Dictionary, Error, Packet, Stream, codec, decoder, ffi, format, media};
use framesift_proto::MAX_PIXELS;

use super::watched::{Failure, Watched};
use crate::frame_table::{DecodeError, PacketIndex, Place};
use crate::storage::{Source, Steering};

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

pub fn silence_libav() {
    static QUIET: Once = Once::new();
    QUIET.call_once(|| ffmpeg_next::log::set_level(ffmpeg_next::log::Level::Quiet));
}

pub struct Demuxer {
    input: Input,
    stream: usize,
    steering: Option<Arc<Steering>>,
    failure: Failure,
    /// For an MP4 in a bucket, what stands for its content.
    mark: Option<i64>,
}

impl Demuxer {
    pub fn open(source: &Source) -> Result<Self, DecodeError> {
        silence_libav();

        // libav is handed the open file and no protocol, so a name is never taken for a URL.
        let options = Dictionary::from_iter([("format_whitelist", FORMATS), ("protocol_whitelist", "none")]);
        let hint = (source.path)
            .extension()
            .and_then(|extension| extension.to_str())
            .map(|extension| format!("video.{extension}"));
        let ((file, steering), failure) = (source.open()?, Failure::default());
        let file = Watched(file, failure.clone());
        let opened =
            format::input_from_stream(StreamIo::from_read_seek(file)?, hint.as_deref(), Some(options));
        steering.as_deref().map(Steering::check).transpose()?;
        failure.check()?;
        let input = opened.map_err(|_| DecodeError::Unrecognised)?;

        // As ffmpeg weighs them: one that has packets, then the largest, with a bonus for the default. Never cover art.
        let merit = |stream: &Stream| {
            // SAFETY: the stream is alive, and so are its parameters.
            let (parameters, events) =
                unsafe { (&*stream.parameters().as_ptr(), (*stream.as_ptr()).event_flags) };
            let bonus = if stream.disposition().contains(Disposition::DEFAULT) { 5_000_000 } else { 0 };
            let has_packets = events & ffi::AVSTREAM_EVENT_FLAG_NEW_PACKETS != 0;
            (has_packets, i64::from(parameters.width) * i64::from(parameters.height) + bonus)
        };
        let stream = (input.streams())
            .filter(|stream| stream.parameters().medium() == media::Type::Video)
            .filter(|stream| !stream.disposition().contains(Disposition::ATTACHED_PIC))
            .min_by_key(|stream| std::cmp::Reverse(merit(stream)))
            .ok_or(DecodeError::NoVideo)?
            .index();
        let mark =
            (steering.is_some() && input.format().name().starts_with("mov")).then_some(source.stamp.mark);
        let mut demuxer = Self { input, stream, steering, failure, mark };
        demuxer.read_only(|other| other == stream);
        Ok(demuxer)
    }

    pub fn streams(&self) -> impl Iterator<Item = Stream<'_>> {
        self.input.streams()
    }

    /// Where the container allows, the other streams' packets are not even read.
    pub fn read_only(&mut self, is_wanted: impl Fn(usize) -> bool) {
        use ffi::AVDiscard::{AVDISCARD_ALL, AVDISCARD_DEFAULT};
        for mut stream in self.input.streams_mut() {
            let discard = if is_wanted(stream.index()) { AVDISCARD_DEFAULT } else { AVDISCARD_ALL };
            // SAFETY: the stream belongs to `input`, which is borrowed mutably.
            unsafe { (*stream.as_mut_ptr()).discard = discard };
        }
    }

    /// An object is checked against its ETag at every read, so there a packet's place names it as well as its
    /// content would.
    pub fn checksum(&self, packet: &Packet) -> u32 {
        match self.mark {
            Some(mark) => {
                crc32fast::hash([mark, packet.position() as i64].map(i64::to_le_bytes).as_flattened())
            }
            None => crc32fast::hash(packet.data().unwrap_or_default()),
        }
    }

    /// Whether `skim` would work, and save anything.
    pub fn can_skim(&self) -> bool {
        self.mark.is_some()
    }

    /// From now on packets hold zeros, and only the container's own tables are read.
    pub fn skim(&self) {
        self.steering.iter().for_each(|steering| steering.skim());
    }

    /// The offsets of the packets that the container's tables call keyframes.
    pub fn listed_keyframes(&self) -> HashSet<i64> {
        let entries = (0..).map_while(|at| self.table_entry(PacketIndex(at)));
        entries.filter(|entry| entry.flags() & ffi::AVINDEX_KEYFRAME != 0).map(|entry| entry.pos).collect()
    }

    /// Reading will go on up to this packet.
    pub fn expect(&self, last: PacketIndex) {
        if let Some((steering, entry)) =
            self.steering.as_ref().filter(|_| self.can_skim()).zip(self.table_entry(last))
        {
            steering.expect(entry.pos.saturating_add(entry.size().into()).max(0) as u64);
        }
    }

    fn table_entry(&self, packet: PacketIndex) -> Option<ffi::AVIndexEntry> {
        // SAFETY: the stream is alive and is only read. The entry is null or valid, and is copied at once.
        unsafe {
            ffi::avformat_index_get_entry(self.stream().as_ptr().cast_mut(), packet.0 as i32)
                .as_ref()
                .copied()
        }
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
        let video = self.stream;
        self.next_packet_of(|stream| stream == video)
    }

    pub fn next_packet_of(
        &mut self,
        is_wanted: impl Fn(usize) -> bool,
    ) -> Result<Option<Packet>, DecodeError> {
        let mut bad_reads = 0;
        while bad_reads < MAX_BAD_READS {
            let mut packet = Packet::empty();
            let outcome = packet.read(&mut self.input);
            self.steering.as_deref().map(Steering::check).transpose()?;
            self.failure.check()?;
            match outcome {
                // To a decoder an empty packet means the end.
                Ok(()) if is_wanted(packet.stream()) && packet.size() > 0 => return Ok(Some(packet)),
                Ok(()) => {}
                Err(Error::InvalidData | Error::Other { errno: libc::EAGAIN }) => bad_reads += 1,
                Err(_) => break,
            }
        }
        Ok(None)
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
