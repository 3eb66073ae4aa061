//! Writes a reel as an MP4, with its pictures and sound as they were recorded wherever an MP4 can hold them so.
//!
//! Opening a file costs more than copying it, so none is looked at beforehand. An attempt starts in the simplest
//! way, and one that meets a file which needs another starts again.

mod aac;
mod copier;
mod encoder;
mod mp4;
mod passage;
mod proof;
mod sound;
mod units;
mod x264;
mod yuv;

use framesift_proto::{ByteCount, FrameCount, Problem};

use super::cursor::Cursor;
use super::demux::Demuxer;
use crate::clip::{Commission, Contents, Cut, Stock, too_large};
use crate::frame_table::{DecodeError, PacketIndex};
use copier::Copier;
use encoder::Encoder;
use mp4::Mp4;
use passage::{Reach, Role};
use sound::{Shape, Soundtrack};

/// Sound may lie this many pictures later in a file than the picture that it goes with.
const SOUND_LAG: usize = 256;

#[derive(Default)]
struct Method {
    re_encoded_since: Option<String>,
    repeats_parameters: bool,
    runs_up: bool,
    encodes_sound: Option<Shape>,
}

/// Why an attempt ended early. Each but the last arises only under a method that does not yet allow for it.
enum Setback {
    Uncopyable(String),
    ParametersChange,
    NeedsRunUp,
    SoundChanges(Shape),
    Failed(Problem),
}

impl From<Problem> for Setback {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

impl From<DecodeError> for Setback {
    fn from(error: DecodeError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<ffmpeg_next::Error> for Setback {
    fn from(error: ffmpeg_next::Error) -> Self {
        DecodeError::from(error).into()
    }
}

/// It blocks.
pub fn make_clip(commission: &Commission) -> Result<Contents, Problem> {
    super::demux::silence_libav();
    let mut method = Method::default();
    loop {
        let attempt = match &commission.reel.stock {
            Stock::Stills(stills) => encoder::of_stills(commission, stills),
            Stock::Files(cuts) => of_files(commission, cuts, &method),
        };
        match attempt {
            Ok(contents) => return Ok(contents),
            Err(Setback::Uncopyable(since)) => method.re_encoded_since = Some(since),
            Err(Setback::ParametersChange) => method.repeats_parameters = true,
            Err(Setback::NeedsRunUp) => method.runs_up = true,
            Err(Setback::SoundChanges(shape)) => method.encodes_sound = Some(shape),
            Err(Setback::Failed(problem)) => return Err(problem),
        }
    }
}

enum Pictures<'a> {
    Copied(Box<Copier<'a>>),
    Encoded(Box<Encoder<'a>>),
}

fn of_files(commission: &Commission, cuts: &[Cut], method: &Method) -> Result<Contents, Setback> {
    let Commission { reel, is_small, most_bytes, quarantine, deadline, .. } = *commission;
    let is_copy = !is_small && method.re_encoded_since.is_none();
    let reach = if is_copy { Reach::WholeGroups { runs_up: method.runs_up } } else { Reach::Exact };
    let passages = passage::lay_out(cuts, reach);
    let open = |cut: &Cut| quarantine.watching(&cut.source.identity(), || Demuxer::open(&cut.source));

    let first = open(&cuts[0])?;
    let mut pictures = match is_copy {
        true => Pictures::Copied(Copier::new(commission, &passages, &first, method)?.into()),
        false => Pictures::Encoded(Encoder::new(commission)?.into()),
    };
    // A quiet stretch takes less than its share of its file, but seldom under half.
    if is_copy && ByteCount(reel.bytes.0 / 2) > most_bytes {
        return Err(too_large(most_bytes).into());
    }
    let mut sound = Soundtrack::new(&first, method.encodes_sound, is_small)?;
    let (opening, closing) = (&passages[0], &passages[passages.len() - 1]);
    let during_us = opening.cut.instant_us(opening.frames.start)..closing.cut.instant_us(closing.frames.end);
    let track = match &pictures {
        Pictures::Copied(copier) => copier.parameters(),
        Pictures::Encoded(encoder) => encoder.parameters(),
    };
    let mut mp4 = Mp4::start(commission, track, sound.parameters(), during_us.start)?;

    let mut first = Some(first);
    for (at, passage) in passages.iter().enumerate() {
        let Cut { source, table, .. } = passage.cut;
        let mut cursor = Cursor::at_start(first.take().map_or_else(|| open(passage.cut), Ok)?, None);
        cursor.listen_to(sound.start_file(&cursor.demuxer, passage, at + 1 == passages.len())?);
        if let Pictures::Copied(copier) = &mut pictures {
            copier.start_file(at, &mut cursor)?;
        }
        quarantine.watching(&source.identity(), || {
            cursor.demuxer.expect(PacketIndex(passage.packets().end - 1));
            if passage.packets().start != cursor.next.0 {
                cursor.go_to(source, table, passage.entrance, deadline)?;
            }
            for (offset, role) in passage.roles.iter().enumerate() {
                deadline.check()?;
                let Some(packet) = cursor.read(&table.checksums)? else { break };
                // A browser gives up at the half picture that a cut-off file ends in.
                if is_copy && packet.is_corrupt() && cursor.next.0 as usize == table.checksums.len() {
                    break;
                }
                if let Role::Shows(frame) = role {
                    sound.keep_time_with(&packet, passage.time_of(*frame));
                }
                match &mut pictures {
                    Pictures::Copied(copier) => copier.add(at, offset, packet, &mut mp4)?,
                    Pictures::Encoded(encoder) => encoder.catch_up(passage, offset, &mut mp4)?,
                }
                sound.take(&mut cursor.heard, &mut mp4)?;
            }
            for _ in 0..SOUND_LAG {
                if !sound.wants_more() {
                    break;
                }
                let has_ended = cursor.read_unchecked()?.is_none();
                sound.take(&mut cursor.heard, &mut mp4)?;
                if has_ended {
                    break;
                }
            }
            sound.end_file(&mut mp4)
        })?;
    }

    let (sound, duration) = (sound.finish(&mut mp4)?, closing.end());
    let contents = match pictures {
        Pictures::Copied(copier) => copier.finish(mp4)?,
        Pictures::Encoded(encoder) => {
            Contents { re_encoded_since: method.re_encoded_since.clone(), ..encoder.finish(mp4)? }
        }
    };
    if contents.frames == FrameCount(0) {
        return Err(DecodeError::Damaged.into());
    }
    Ok(Contents { during_us, duration, sound, ..contents })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use framesift_proto::{MAX_CLIP_BYTES, ProblemKind, Seconds};

    use super::*;
    use crate::clip::Reel;
    use crate::frame_table::Deadline;
    use crate::quarantine::Quarantine;
    use crate::storage::{Source, Stamp, Storage};

    #[test]
    fn a_clip_stops_at_its_limit_and_one_far_beyond_is_not_begun() {
        let folder = framesift_tests::footage::numbered_folder();
        let path = folder.path().join("numbered.mp4").into();
        let source = Source { path, stamp: Stamp { bytes: 0, mark: 0 }, storage: Storage::Folder };
        let deadline = &Deadline::after(Duration::from_secs(60), Default::default());
        let table = std::sync::Arc::new(crate::decode::index(&source, deadline).unwrap());
        let mut reel = Reel {
            identity: table.content.clone(),
            during_us: 0..4_000_000,
            has_clock: false,
            duration: Seconds(4.0),
            size: table.size,
            bytes: ByteCount(0),
            stock: Stock::Files(vec![Cut { source, table, frames: 0..100, placed: (0, 1.0) }]),
        };
        let (file, quarantine) =
            (&tempfile::tempfile().unwrap(), &Quarantine::open(&folder.path().join("list")).unwrap());
        let mut refusal = |expected: u64, most_bytes, is_small| {
            reel.bytes = ByteCount(expected);
            let made =
                make_clip(&Commission { reel: &reel, is_small, file, most_bytes, quarantine, deadline });
            made.err()
                .inspect(|problem| assert_eq!(problem.kind, ProblemKind::ReplyTooLarge))
                .map(|problem| problem.detail)
        };
        for is_small in [false, true] {
            assert!(
                refusal(2000, ByteCount(2000), is_small).unwrap().contains("2.0 kB that the server's disk")
            );
        }
        assert!(
            refusal(3_000_000_000, MAX_CLIP_BYTES, false).unwrap().contains("1.0 GB that a clip may have")
        );
        assert_eq!(refusal(3_000_000_000, MAX_CLIP_BYTES, true), None);
    }
}
