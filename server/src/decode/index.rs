//! Reads a file once, to learn which packet is which frame.

use std::path::Path;

use ffmpeg_next::codec::Id;
use ffmpeg_next::{Packet, Rational, Stream, ffi, frame};
use framesift_proto::{Seconds, Size, Version};
use image::metadata::Orientation;
use tokio_util::sync::CancellationToken;

use super::demux::{Demuxer, Place, checksum};
use super::order::{self, PacketFacts};
use super::reader::Reader;
use super::{Clip, DecodeError, PacketIndex};
use crate::render::oriented;

/// In a stream that reorders pictures, this many are decoded to check the timestamps against.
const OPENING_PICTURES: usize = 8;

impl Clip {
    /// Also returns when each frame starts, and then when the last one ends.
    ///
    /// Most files say enough in their packets, and only their first pictures are decoded. Any other
    /// is decoded whole.
    pub fn index(path: &Path, stop: &CancellationToken) -> Result<(Self, Vec<Seconds>), DecodeError> {
        let mut demuxer = Demuxer::open(path)?;
        let codec = demuxer.stream().parameters().id();
        let (mut packets, mut checksums, mut all_shown) = (Vec::new(), Vec::new(), true);
        while let Some(packet) = demuxer.next_packet()?.filter(|_| !stop.is_cancelled()) {
            packets.push(facts(&packet));
            checksums.push(checksum(&packet));
            all_shown &= is_one_picture(codec, &packet);
        }
        let expected = order::by_timestamps(&packets).filter(|_| all_shown);

        let mut reader = Reader::open(path)?;
        let (first_packet, first) = reader.next_picture(&checksums, stop)?.ok_or(DecodeError::NoPictures)?;
        let mut decoded = vec![first_packet];
        let mut decode_while = |reader: &mut Reader, wanted: &dyn Fn(&[PacketIndex]) -> bool| {
            while wanted(&decoded) {
                let Some((packet, _)) = reader.next_picture(&checksums, stop)? else {
                    return Ok((decoded.clone(), true));
                };
                decoded.push(packet);
            }
            Ok::<_, DecodeError>((decoded.clone(), false))
        };

        // An interlaced picture may be two packets. And timestamps that never go back, in a stream
        // that may reorder, were made up by whatever wrapped a raw stream.
        let reorders = reader.reorders();
        let expected = expected.filter(|order| !(first.is_interlaced() || reorders && order.is_sorted()));
        let checked = match &expected {
            Some(expected) => {
                let (opening, ended) =
                    decode_while(&mut reader, &|decoded| reorders && decoded.len() < OPENING_PICTURES)?;
                if ended { Some(opening) } else { order::with_opening(expected, &opening) }
            }
            None => None,
        };
        let whole_pictures = checked.is_some();
        let frames = checked.map_or_else(|| decode_while(&mut reader, &|_| true).map(|(all, _)| all), Ok)?;
        if stop.is_cancelled() {
            return Err(DecodeError::OutOfTime);
        }

        let stream = demuxer.stream();
        let times =
            order::times(&packets, &frames, Seconds(stream.time_base().into()), usual_interval(&stream));
        let orientation = orientation(&stream, &first);
        let size = oriented(square_size(&stream, &first), orientation).within_limits()?;
        let identity = (checksums.iter().copied()).chain(frames.iter().map(|packet| packet.0)).chain([
            size.width,
            size.height,
            orientation.to_exif().into(),
        ]);
        let version = Version::of(&identity.flat_map(u32::to_le_bytes).collect::<Vec<u8>>());
        let entrances = order::entrances(&packets, &frames);
        Ok((
            Self {
                path: path.to_owned(),
                version,
                size,
                orientation,
                checksums,
                packets: frames,
                entrances,
                whole_pictures,
            },
            times,
        ))
    }
}

fn facts(packet: &Packet) -> PacketFacts {
    // SAFETY: the packet is alive. The safe accessor drops the flags that it does not know.
    let flags = unsafe { (*ffmpeg_next::packet::Ref::as_ptr(packet)).flags };
    PacketFacts {
        place: Place::of(packet),
        duration: packet.duration(),
        is_key: packet.is_key(),
        is_hidden: flags & ffi::AV_PKT_FLAG_DISCARD != 0,
    }
}

/// Whether this packet can be counted on to decode to exactly one picture.
fn is_one_picture(codec: Id, packet: &Packet) -> bool {
    let data = packet.data().unwrap_or_default();
    let (first, last) = (data.first().copied().unwrap_or(0), data.last().copied().unwrap_or(0));
    match codec {
        Id::H264 | Id::HEVC | Id::AV1 | Id::MJPEG | Id::PRORES | Id::DNXHD | Id::RAWVIDEO | Id::FFV1 => true,
        // `show_frame` (RFC 6386, 9.1).
        Id::VP8 => first & 0x10 != 0,
        // A superframe ends in a shown picture. Otherwise `show_existing_frame` or `show_frame` is
        // set, one bit later in profile 3 (VP9 specification, 6.2 and annex B).
        Id::VP9 => last & 0xe0 == 0xc0 || first & (0b1010 >> u8::from(first & 0x30 == 0x30)) != 0,
        _ => false,
    }
}

fn usual_interval(stream: &Stream) -> Seconds {
    let is_rate = |rate: &Rational| rate.numerator() > 0 && rate.denominator() > 0;
    let rate = [stream.avg_frame_rate(), stream.rate()].into_iter().find(is_rate);
    Seconds(1.0 / rate.map_or(25.0, f64::from))
}

/// As ffmpeg does, the container's pixel shape overrules the codec's, and the height is kept.
fn square_size(stream: &Stream, picture: &frame::Video) -> Size {
    // SAFETY: the stream is alive.
    let stated = Rational::from(unsafe { (*stream.as_ptr()).sample_aspect_ratio });
    let shape = [stated, picture.aspect_ratio()]
        .into_iter()
        .find(|shape| shape.numerator() > 0 && shape.denominator() > 0);
    Size {
        width: (f64::from(picture.width()) * shape.map_or(1.0, f64::from)).round() as u32,
        height: picture.height(),
    }
}

fn orientation(stream: &Stream, picture: &frame::Video) -> Orientation {
    let of_picture =
        picture.side_data(frame::side_data::Type::DisplayMatrix).map(|data| data.data().to_vec());
    let of_stream =
        stream.side_data().find(|data| data.kind() == ffmpeg_next::packet::side_data::Type::DisplayMatrix);
    let matrix = of_picture.or(of_stream.map(|data| data.data().to_vec())).unwrap_or_default();
    let entries: Vec<i64> =
        matrix.as_chunks().0.iter().map(|entry| i32::from_ne_bytes(*entry).into()).collect();
    // A point (x, y) is shown at (a x + c y, b x + d y).
    let [a, b, _, c, d, ..] = entries[..] else { return Orientation::NoTransforms };
    match if a.abs() >= b.abs() { (false, a < 0, d < 0) } else { (true, c < 0, b < 0) } {
        (false, false, false) => Orientation::NoTransforms,
        (false, true, false) => Orientation::FlipHorizontal,
        (false, false, true) => Orientation::FlipVertical,
        (false, true, true) => Orientation::Rotate180,
        (true, true, false) => Orientation::Rotate90,
        (true, false, true) => Orientation::Rotate270,
        (true, false, false) => Orientation::Rotate90FlipH,
        (true, true, true) => Orientation::Rotate270FlipH,
    }
}
