//! Decodes a copy and its source side by side.

use ffmpeg_next::frame;
use framesift_proto::FrameIndex;

use super::mp4;
use super::passage::Passage;
use crate::clip::Commission;
use crate::decode::demux::Demuxer;
use crate::decode::reader::Reader;
use crate::frame_table::DecodeError;
use crate::storage::{Source, Stamp, Storage};

/// Whether the finished MP4 gives the frames of `passages`, and no others.
pub fn decodes_alike(commission: &Commission, passages: &[Passage]) -> Result<bool, DecodeError> {
    let path = mp4::path_of(commission.file).into();
    let mut copy =
        Demuxer::open(&Source { path, stamp: Stamp { bytes: 0, mark: 0 }, storage: Storage::Folder })?;
    let (mut decoder, mut has_ended) = (copy.decoder()?, false);
    let mut next_of_copy = || {
        let mut picture = frame::Video::empty();
        while decoder.receive_frame(&mut picture).is_err() {
            match copy.next_packet()? {
                _ if has_ended => return Ok(None),
                Some(packet) => _ = decoder.send_packet(&packet),
                None => (has_ended, _) = (true, decoder.send_eof()),
            }
        }
        Ok::<_, DecodeError>(Some(picture))
    };
    for Passage { cut, frames, .. } in passages {
        let is_alike = commission.quarantine.watching(&cut.source.identity(), || {
            let mut reader = Reader::open(&cut.source)?;
            for frame in frames.clone() {
                let own =
                    reader.in_turn(&cut.source, &cut.table, FrameIndex(frame as u64), commission.deadline)?;
                if !own.zip(next_of_copy()?).is_some_and(|(own, copied)| rows(&own).eq(rows(&copied))) {
                    return Ok(false);
                }
            }
            Ok::<_, DecodeError>(true)
        })?;
        if !is_alike {
            return Ok(false);
        }
    }
    Ok(next_of_copy()?.is_none())
}

/// Of the first plane, without the padding after each.
fn rows(picture: &frame::Video) -> impl Iterator<Item = &[u8]> {
    // SAFETY: it only looks the format up.
    let width = unsafe {
        ffmpeg_next::ffi::av_image_get_linesize(picture.format().into(), picture.width() as i32, 0)
    };
    picture.data(0).chunks(picture.stride(0)).map(move |row| &row[..width.max(0) as usize])
}
