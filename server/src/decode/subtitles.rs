//! A file's embedded subtitles. The codecs that hold text hold it plainly, so no decoder is needed.

use std::collections::HashMap;

use ffmpeg_next::codec::Id;
use ffmpeg_next::{Stream, ffi, media};
use framesift_proto::Seconds;

use super::demux::Demuxer;
use crate::frame_table::DecodeError;
use crate::speech::Line;
use crate::storage::Source;

/// Before the text of an ASS event in a container: its order, layer, style, name, three margins and effect.
const ASS_FIELDS: usize = 8;

/// Of all its text streams, timed from the first picture. It blocks.
pub fn subtitles(source: &Source) -> Result<Vec<Line>, DecodeError> {
    let mut demuxer = Demuxer::open(source)?;
    let is_text = |stream: &Stream| {
        stream.parameters().medium() == media::Type::Subtitle
            && [Id::SUBRIP, Id::SRT, Id::TEXT, Id::WEBVTT, Id::ASS, Id::SSA, Id::MOV_TEXT]
                .contains(&stream.parameters().id())
    };
    let start = Some(demuxer.stream().start_time()).filter(|start| *start != ffi::AV_NOPTS_VALUE);
    let origin = start.unwrap_or(0) as f64 * f64::from(demuxer.stream().time_base());
    let texts = demuxer
        .streams()
        .filter(is_text)
        .map(|it| (it.index(), (it.parameters().id(), f64::from(it.time_base()))));
    let (texts, mut lines): (HashMap<_, _>, _) = (texts.collect(), Vec::new());
    if texts.is_empty() {
        return Ok(lines);
    }
    demuxer.read_only(|stream| texts.contains_key(&stream));
    while let Some(packet) = demuxer.next_packet_of(|stream| texts.contains_key(&stream))? {
        let ((codec, tick), bytes) = (texts[&packet.stream()], packet.data().unwrap_or_default());
        let bytes = match (codec, bytes.split_first_chunk()) {
            (Id::MOV_TEXT, Some((length, rest))) => {
                &rest[..rest.len().min(u16::from_be_bytes(*length).into())]
            }
            (Id::ASS | Id::SSA, _) => {
                bytes.splitn(ASS_FIELDS + 1, |byte| *byte == b',').last().unwrap_or_default()
            }
            _ => bytes,
        };
        let start = packet.pts().unwrap_or(0) as f64 * tick - origin;
        let end = start + packet.duration() as f64 * tick;
        lines.extend(Line::new(Seconds(start), Seconds(end), &encoding_rs::UTF_8.decode(bytes).0));
    }
    Ok(lines)
}
