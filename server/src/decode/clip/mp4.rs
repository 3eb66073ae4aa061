//! The MP4 that a clip is written to. Its tables come first, so that a player can start before it has all.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::format::context::Output;
use ffmpeg_next::{Dictionary, Packet, ffi, format};
use framesift_proto::{ByteCount, Problem, ProblemKind};

use super::Setback;
use super::passage::TICKS;
use crate::clip::{Commission, too_large};

/// For each EXIF orientation, `a`, `b`, `c` and `d` of the matrix that shows (x, y) at (a x + c y, b x + d y).
const TURNS: [[i32; 4]; 8] = [
    [1, 0, 0, 1],
    [-1, 0, 0, 1],
    [-1, 0, 0, -1],
    [1, 0, 0, -1],
    [0, 1, 1, 0],
    [0, 1, -1, 0],
    [0, -1, -1, 0],
    [0, -1, 1, 0],
];

pub struct Mp4<'a> {
    commission: &'a Commission<'a>,
    output: Output,
    bytes: ByteCount,
}

impl<'a> Mp4<'a> {
    /// Pictures are timed in `TICKS`, and sound in samples.
    pub fn start(
        commission: &'a Commission<'a>,
        pictures: Parameters,
        sound: Option<Parameters>,
        start_us: i64,
    ) -> Result<Self, Setback> {
        let mut output = format::output_as(&path_of(commission.file), "mp4").map_err(unwritten)?;
        for mut parameters in [Some(pictures), sound].into_iter().flatten() {
            let (rate, shape) = (fields(&parameters).sample_rate, fields(&parameters).sample_aspect_ratio);
            // Apple's players know HEVC by this name alone. For the rest the muxer chooses.
            let tag = if parameters.id() == Id::HEVC { u32::from_le_bytes(*b"hvc1") } else { 0 };
            let mut stream = output.add_stream(Id::None).map_err(unwritten)?;
            // SAFETY: both are alive, and borrowed mutably.
            unsafe {
                (*parameters.as_mut_ptr()).codec_tag = tag;
                (*stream.as_mut_ptr()).sample_aspect_ratio = shape;
            }
            stream.set_time_base((1, if stream.index() == 0 { TICKS } else { rate }));
            stream.set_parameters(parameters);
        }
        if let Some(clock) = commission.reel.clock_at(start_us) {
            output.set_metadata(Dictionary::from_iter([("creation_time", clock.to_string().as_str())]));
        }
        // In milliseconds the edit list would be rounded up, and show a picture that it is meant to hide.
        let scale = TICKS.to_string();
        let options = [("movflags", "faststart"), ("fflags", "+bitexact"), ("movie_timescale", &scale)];
        output.write_header_with(Dictionary::from_iter(options)).map_err(unwritten)?;
        Ok(Self { commission, output, bytes: ByteCount(0) })
    }

    pub fn add_picture(&mut self, packet: Packet) -> Result<(), Setback> {
        self.add(0, packet)
    }

    pub fn add_sound(&mut self, packet: Packet) -> Result<(), Setback> {
        self.add(1, packet)
    }

    fn add(&mut self, stream: usize, mut packet: Packet) -> Result<(), Setback> {
        self.bytes += ByteCount(packet.size() as u64);
        if self.bytes > self.commission.most_bytes {
            return Err(too_large(self.commission.most_bytes).into());
        }
        packet.set_stream(stream);
        Ok(packet.write_interleaved(&mut self.output).map_err(unwritten)?)
    }

    pub fn finish(mut self, exif_orientation: u8) -> Result<(), Problem> {
        self.output.write_trailer().map_err(unwritten)?;
        drop(self.output);
        let turn = TURNS[usize::from(exif_orientation.clamp(1, 8) - 1)];
        set_matrix(self.commission.file, turn).map_err(unwritten)
    }
}

pub fn holds(codec: Id) -> bool {
    use Id::{AV1, H264, HEVC, MJPEG, MPEG1VIDEO, MPEG2VIDEO, MPEG4, VP9};
    [H264, HEVC, AV1, VP9, MPEG4, MPEG2VIDEO, MPEG1VIDEO, MJPEG].contains(&codec)
}

/// To move the tables to the front the muxer opens its file again, and needs a name for it.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

pub fn fields(parameters: &Parameters) -> &ffi::AVCodecParameters {
    // SAFETY: they live as long as their wrapper.
    unsafe { &*parameters.as_ptr() }
}

/// What a decoder must be told before the first packet: libav's extradata.
pub fn setup(parameters: &Parameters) -> &[u8] {
    let &ffi::AVCodecParameters { extradata, extradata_size, .. } = fields(parameters);
    if extradata.is_null() {
        return &[];
    }
    // SAFETY: there is that much, for as long as the parameters live.
    unsafe { std::slice::from_raw_parts(extradata, extradata_size as usize) }
}

/// Of the first track (ISO 14496-12, 8.3.2). libav has no call for this that is in all its releases.
fn set_matrix(file: &File, [a, b, c, d]: [i32; 4]) -> io::Result<()> {
    let (mut at, mut end) = (0, 0);
    for kind in [b"moov", b"trak", b"tkhd"] {
        loop {
            let mut header = [0; 8];
            file.read_exact_at(&mut header, at)?;
            let [length, found] = header.as_chunks::<4>().0 else {
                unreachable!("eight bytes are two fours")
            };
            end = at + u64::from(u32::from_be_bytes(*length)).max(8);
            at = if found == kind { at + 8 } else { end };
            if found == kind {
                break;
            }
        }
    }
    // The rest of the matrix follows, and then the width and height.
    file.write_all_at([a, b, 0, c, d].map(|entry| (entry << 16).to_be_bytes()).as_flattened(), end - 44)
}

fn unwritten(error: impl std::fmt::Display) -> Problem {
    ProblemKind::Internal.because(format!("the clip cannot be written: {error}"))
}
