//! What ffmpeg sees and hears in a file.

use std::path::Path;
use std::process::Command;

use image::RgbImage;

use crate::footage::number_on;

const RATE: usize = 8000;

fn decoded(file: &Path, options: &str) -> Vec<u8> {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-v", "quiet", "-nostdin", "-threads", "1", "-i"]).arg(file);
    ffmpeg.args(options.split_whitespace()).arg("-").output().unwrap().stdout
}

/// Each picture's time, and a checksum of its pixels once it is upright.
pub fn pictures(file: &Path) -> Vec<(f64, String)> {
    let options = "-an -sn -autoscale 0 -fps_mode passthrough -enc_time_base 1/90000 -f framecrc";
    let lines = String::from_utf8(decoded(file, options)).unwrap();
    let fields =
        lines.lines().filter(|line| !line.starts_with('#')).map(|line| Vec::from_iter(line.split(',')));
    fields.map(|fields| (fields[2].trim().parse::<f64>().unwrap() / 9e4, fields[4..6].concat())).collect()
}

pub fn checksums(file: &Path) -> Vec<String> {
    pictures(file).into_iter().map(|(_, checksum)| checksum).collect()
}

/// Those that the frames of a `numbered_input` show.
pub fn numbers(file: &Path) -> Vec<u64> {
    let raw = decoded(file, "-an -fps_mode passthrough -s 40x24 -pix_fmt rgb24 -f rawvideo");
    raw.chunks(3 * 40 * 24)
        .map(|frame| number_on(&RgbImage::from_raw(40, 24, frame.to_vec()).unwrap()))
        .collect()
}

/// An ffmpeg input whose pitch rises with every ten frames of a `numbered_input`.
pub fn scale_input(frames: u32) -> String {
    format!(
        "-f lavfi -i aevalsrc=0.5*sin(2*PI*t*(300+100*floor(t*2.5))):s=16000:d={}",
        f64::from(frames) / 25.0
    )
}

/// From the start of the file, with silence where its timestamps leave a hole.
pub struct Heard(Vec<i16>);

impl Heard {
    pub fn of(file: &Path) -> Self {
        let raw = decoded(file, &format!("-vn -ac 1 -af aresample={RATE}:async=1:first_pts=0 -f s16le"));
        Self(raw.as_chunks().0.iter().map(|sample| i16::from_le_bytes(*sample)).collect())
    }

    pub fn seconds(&self) -> f64 {
        self.0.len() as f64 / RATE as f64
    }

    /// Which step of a `scale_input` is heard in the 40 ms from `time`. `None` in silence.
    pub fn step_at(&self, time: f64) -> Option<u64> {
        let samples = self.0.get((time * RATE as f64) as usize..)?.get(..RATE / 25)?;
        let strength = |step: &u64| {
            let turn = std::f64::consts::TAU * (300.0 + 100.0 * *step as f64) / RATE as f64;
            let along = |wave: fn(f64) -> f64| {
                samples
                    .iter()
                    .enumerate()
                    .map(|(at, level)| f64::from(*level) * wave(turn * at as f64))
                    .sum::<f64>()
            };
            (along(f64::sin).hypot(along(f64::cos)) / samples.len() as f64) as u64
        };
        (0..36).max_by_key(strength).filter(|step| strength(step) > 1000)
    }
}
