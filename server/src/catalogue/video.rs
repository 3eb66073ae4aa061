use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Instant;

use framesift_proto::{
    ByteCount, FrameCount, FrameIndex, Problem, ProblemKind, Seconds, Size, Stride, Timeline, Version,
    VideoId, VideoInfo,
};
use image::RgbImage;
use tokio_util::sync::CancellationToken;

use super::scan::Stamp;
use super::stills::Still;
#[cfg(feature = "ffmpeg")]
pub use crate::decode::Decoders;
use crate::render;

#[cfg(not(feature = "ffmpeg"))]
#[derive(Default)]
pub struct Decoders;

/// Something whose frames can be asked for by number or time.
pub struct Video {
    pub info: VideoInfo,
    /// When each frame starts, and then when the last one ends.
    times: Vec<Seconds>,
    source: Source,
}

enum Source {
    Stills(Vec<Still>),
    #[cfg(feature = "ffmpeg")]
    File(crate::decode::Clip),
}

impl Video {
    pub(super) fn from_stills(name: String, stills: Vec<Still>, rate: f64) -> Result<Self, String> {
        let size =
            stills.iter().find_map(|still| still.size().ok()).ok_or("none of its JPEGs can be read")?;
        let identity = stills.iter().flat_map(|Still { path, stamp }| {
            [path.as_os_str().as_bytes(), &stamp.bytes.to_le_bytes(), &stamp.changed_ns.to_le_bytes()]
                .concat()
        });
        let version = Version::of(&identity.collect::<Vec<u8>>());
        let bytes = stills.iter().map(|still| ByteCount(still.stamp.bytes)).sum();
        let times = (0..=stills.len()).map(|frame| Seconds(frame as f64 / rate)).collect();
        Ok(Self::new(name, version, size, bytes, times, Source::Stills(stills)))
    }

    #[cfg(feature = "ffmpeg")]
    pub(super) fn from_file(
        name: String,
        path: &Path,
        stamp: Stamp,
        stop: &CancellationToken,
    ) -> Result<Self, String> {
        let (clip, times) = crate::decode::Clip::index(path, stop).map_err(|error| error.to_string())?;
        Ok(Self::new(
            name,
            clip.version.clone(),
            clip.size,
            ByteCount(stamp.bytes),
            times,
            Source::File(clip),
        ))
    }

    #[cfg(not(feature = "ffmpeg"))]
    pub(super) fn from_file(_: String, _: &Path, _: Stamp, _: &CancellationToken) -> Result<Self, String> {
        Err("this build has no FFmpeg, and serves only folders of JPEGs".to_owned())
    }

    fn new(
        name: String,
        version: Version,
        size: Size,
        bytes: ByteCount,
        times: Vec<Seconds>,
        source: Source,
    ) -> Self {
        let frames = times.len() - 1;
        let interval = times[frames].0 / frames as f64;
        let info = VideoInfo {
            id: VideoId::of(name.as_bytes()),
            name,
            frames: FrameCount(frames as u64),
            duration_s: times[frames].rounded(),
            width: size.width,
            height: size.height,
            version,
            bytes,
            start_time: None,
            uneven: times
                .iter()
                .enumerate()
                .any(|(frame, time)| (time.0 - frame as f64 * interval).abs() > interval / 4.0),
        };
        Self { info, times, source }
    }

    pub fn time_of(&self, frame: FrameIndex) -> Result<Seconds, Problem> {
        let VideoInfo { name, frames, .. } = &self.info;
        if frame.0 >= frames.0 {
            return Err(ProblemKind::NotFound
                .because(format!("{name:?} has frames 0 to {}, and no frame {frame}", frames.0 - 1)));
        }
        Ok(self.times[frame.0 as usize].rounded())
    }

    /// The frame on show at `time`.
    pub fn frame_at(&self, time: Seconds) -> Result<FrameIndex, Problem> {
        let VideoInfo { name, duration_s, .. } = &self.info;
        if !(0.0..duration_s.0).contains(&time.0) {
            return Err(ProblemKind::NotFound
                .because(format!("{name:?} lasts {} s, and has no frame at {} s", duration_s.0, time.0)));
        }
        Ok(FrameIndex(self.frames_started_by(time) as u64 - 1))
    }

    /// Times are printed to the microsecond, and each must lead back to its own frame.
    fn frames_started_by(&self, time: Seconds) -> usize {
        self.times[..self.times.len() - 1].partition_point(|start| start.rounded() <= time)
    }

    /// The frames on show during `window`, each within `looseness` usual intervals of its time.
    pub fn timeline(&self, window: Range<Seconds>, looseness: f64) -> Timeline {
        let frames = self.times.len() - 1;
        let first = if window.start < self.times[frames] {
            self.frames_started_by(window.start).saturating_sub(1)
        } else {
            frames
        };
        let end = self.times[..frames].partition_point(|start| start.rounded() < window.end).max(first);
        let mut intervals: Vec<f64> =
            self.times[first..=end].windows(2).map(|pair| (pair[1] - pair[0]).0).collect();
        intervals.sort_unstable_by(f64::total_cmp);
        let usual = intervals.get(intervals.len() / 2).copied().unwrap_or_default();

        let inside = FrameIndex(first as u64)..FrameIndex(end as u64);
        let keyframes = match &self.source {
            Source::Stills(_) => Stride::pack((inside.start.0..inside.end.0).map(FrameIndex)),
            #[cfg(feature = "ffmpeg")]
            Source::File(clip) => Stride::pack(clip.keyframes().filter(|frame| inside.contains(frame))),
        };
        Timeline {
            keyframes,
            ..Timeline::fit(inside.start, &self.times[first..=end], Seconds(looseness * usual))
        }
    }

    /// The whole of a frame, upright, scaled to `size`. It blocks.
    #[cfg_attr(not(feature = "ffmpeg"), expect(unused_variables))]
    pub fn picture(
        &self,
        frame: FrameIndex,
        size: Size,
        decoders: &Decoders,
        deadline: Instant,
    ) -> Result<RgbImage, Problem> {
        let picture = match &self.source {
            Source::Stills(stills) => {
                stills[frame.0 as usize].picture().and_then(|whole| render::resize(whole, None, size))
            }
            #[cfg(feature = "ffmpeg")]
            Source::File(clip) => decoders.picture(clip, frame, size, deadline).map_err(Problem::from),
        };
        picture.map_err(|problem| {
            problem.kind.because(format!("frame {frame} of {:?}: {problem}", self.info.name))
        })
    }
}
