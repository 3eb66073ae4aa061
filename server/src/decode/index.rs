//! Reads a file once, to learn which packet is which frame.

use ffmpeg_next::{Packet, Rational, Stream, ffi, frame};
use framesift_proto::{Seconds, Size, Version};
use image::metadata::Orientation;

use super::bitstream::Survey;
use super::demux::Demuxer;
use super::order::{self, PacketFacts};
use super::reader::Reader;
use crate::frame_table::{Deadline, DecodeError, FrameTable, Place};
use crate::render::oriented;
use crate::storage::Source;

/// In a stream that reorders pictures, this many are decoded to check the timestamps against.
const OPENING_PICTURES: usize = 8;
/// Of an MP4 in a bucket, this many packets are read to check its tables against.
const OPENING_PACKETS: usize = 12;

/// Most files say enough in their packets, and only their first pictures are decoded. Any other is
/// decoded whole. It blocks.
pub fn index(source: &Source, deadline: &Deadline) -> Result<FrameTable, DecodeError> {
    let mut demuxer = Demuxer::open(source)?;
    let (mut packets, mut checksums, mut survey) =
        (Vec::new(), Vec::new(), Survey::new(demuxer.stream().parameters().id()));
    let mut is_skimmed = false;
    while let Some(packet) = demuxer.next_packet()? {
        deadline.check()?;
        packets.push(facts(&packet));
        checksums.push(demuxer.checksum(&packet));
        if !is_skimmed {
            survey.add(packet.data().unwrap_or_default());
        }
        if packets.len() == OPENING_PACKETS && demuxer.can_skim() {
            is_skimmed = keyframes_as_listed(&packets, &demuxer).eq(packets.iter().map(|it| it.is_key))
                && survey.close_early();
            if is_skimmed {
                demuxer.skim();
            }
        }
    }
    let start = packets.first().ok_or(DecodeError::NoPictures)?.place;
    let mut reader = if is_skimmed {
        // libav asks a packet's content whether it is a keyframe.
        let listed: Vec<_> = keyframes_as_listed(&packets, &demuxer).collect();
        packets.iter_mut().zip(listed).for_each(|(packet, is_key)| packet.is_key = is_key);
        Reader::open(source)?
    } else {
        Reader::rewound(demuxer, source, start, checksums[0])?
    };
    let (first_packet, first) = reader.next_picture(&checksums, deadline)?.ok_or(DecodeError::NoPictures)?;

    // An interlaced picture may be two packets. And timestamps that never go back, in a stream that
    // may reorder, were made up by whatever wrapped a raw stream.
    let reorders = reader.reorders();
    let expected = order::by_timestamps(&packets)
        .filter(|order| survey.all_shown && !first.is_interlaced() && !(reorders && order.is_sorted()));
    let mut decoded = vec![first_packet];
    let mut decode_up_to = |decoded: &mut Vec<_>, count: usize| {
        while decoded.len() < count
            && let Some((packet, _)) = reader.next_picture(&checksums, deadline)?
        {
            decoded.push(packet);
        }
        Ok::<_, DecodeError>(())
    };
    decode_up_to(&mut decoded, if reorders { OPENING_PICTURES } else { 1 })?;
    let checked = expected.and_then(|expected| order::with_opening(&expected, &decoded));
    let may_skip = checked.is_some() && survey.unreferenced_means_it();
    decode_up_to(&mut decoded, if checked.is_some() { 0 } else { usize::MAX })?;
    let frames = checked.unwrap_or(decoded);

    let stream = reader.stream();
    let times = order::times(&packets, &frames, Seconds(stream.time_base().into()), usual_interval(&stream));
    let orientation = orientation(&stream, &first);
    let size = oriented(square_size(&stream, &first), orientation).within_limits()?;
    let entrances = order::entrances(&packets, &frames);
    let orientation = orientation.to_exif();
    let identity = postcard::to_stdvec(&(&checksums, &frames, &times, size, orientation, &entrances))
        .map_err(std::io::Error::other)?;
    Ok(FrameTable {
        content: Version::of(&identity),
        size,
        orientation,
        checksums,
        packets: frames,
        times,
        entrances,
        may_skip,
    })
}

fn keyframes_as_listed(packets: &[PacketFacts], demuxer: &Demuxer) -> impl Iterator<Item = bool> {
    let listed = demuxer.listed_keyframes();
    packets.iter().map(move |packet| packet.place.offset.is_some_and(|offset| listed.contains(&offset)))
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
