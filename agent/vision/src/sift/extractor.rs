//! Points, and their descriptors.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use super::colour::Channel;
use super::scale::Scale;
use super::{Descriptor, LENGTH};
use crate::VisionError;
use crate::threads::alone;

/// In pixels, about half an octave apart.
const SIGMAS: [f64; 6] = [1.5, 2.0, 3.0, 4.0, 6.0, 8.0];
const DENSE_SIGMAS: [f64; 2] = [1.5, 3.0];
const DENSE_INTERVAL_PIXELS: f64 = 6.0;
/// A picture with less deviation than this is not stretched until its noise has corners.
const LEAST_DEVIATION: f64 = 0.01;
/// Lowe's limit on one number's part in a descriptor.
const CLIP: f64 = 0.2;
/// Far under the length that an edge of one level in 255 gives, and far over what rounding gives.
const FLAT: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sampling {
    Dense,
    HarrisLaplace,
}

impl Sampling {
    pub const ALL: [Self; 2] = [Self::Dense, Self::HarrisLaplace];
}

impl fmt::Display for Sampling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Dense { "dense" } else { "Harris-Laplace" })
    }
}

/// A place at one of the scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Point {
    scale: usize,
    row: i64,
    column: i64,
}

/// Each channel's `[point, number]`.
pub struct Described(BTreeMap<Channel, Tensor>);

impl Described {
    /// `[point, number]`, for so many points from the first.
    pub fn get(&self, descriptor: Descriptor, first: usize, count: usize) -> Tensor {
        let part = |channel| self.0[channel].narrow(0, first as i64, count as i64);
        Tensor::cat(&descriptor.channels().iter().map(part).collect::<Vec<_>>(), 1)
    }
}

/// It takes pictures as `[colour, row, column]`, from 0 to 1.
pub struct Extractor {
    scales: [Scale; SIGMAS.len()],
    /// Lowe's Gaussian window, taken at the middle of each cell.
    window: Tensor,
    device: Device,
}

// SAFETY: its tensors are only read once it is made, which libtorch allows from many threads.
unsafe impl Sync for Extractor {}

impl Extractor {
    pub fn new(device: Device) -> Self {
        crate::libtorch::start();
        let weight = |cell: i64| (-(cell as f32 - 1.5).powi(2) / 8.0).exp();
        let window: Vec<f32> = (0..LENGTH).map(|at| weight(at / 32) * weight(at / 8 % 4)).collect();
        let scales = alone(|| SIGMAS.map(|sigma| Scale::new(sigma, device)));
        Self { scales, window: Tensor::from_slice(&window).to_device(device), device }
    }

    /// Its x, y and sigma, in pixels.
    pub fn locate(&self, Point { scale, row, column }: Point) -> [f64; 3] {
        let scale = &self.scales[scale];
        [scale.pixel(column), scale.pixel(row), scale.sigma]
    }

    #[cfg(test)]
    pub fn point_at(&self, [x, y, sigma]: [f64; 3]) -> Point {
        let scale = SIGMAS.iter().position(|it| *it == sigma).unwrap();
        let of = &self.scales[scale];
        let [column, row] = [x, y].map(|pixel| (0..of.places).find(|it| of.pixel(*it) == pixel).unwrap());
        Point { scale, row, column }
    }

    pub fn points(&self, sampling: Sampling, rgb: &Tensor) -> Result<Vec<Point>, VisionError> {
        let (mut points, scales) = (Vec::new(), self.scales.iter().enumerate());
        if sampling == Sampling::Dense {
            for (scale, of) in scales.filter(|(_, scale)| DENSE_SIGMAS.contains(&scale.sigma)) {
                let grid = (0..of.places).step_by((DENSE_INTERVAL_PIXELS / of.sigma) as usize);
                for row in grid.clone() {
                    points.extend(grid.clone().map(|column| Point { scale, row, column }));
                }
            }
        } else {
            let intensity = Channel::Intensity.of(rgb);
            let plane = &intensity / intensity.std(false).clamp_min(LEAST_DEVIATION);
            for (scale, of) in scales {
                let found: Vec<i64> = of.corners(&plane).nonzero().flatten(0, -1).try_into()?;
                points.extend(found.chunks(2).map(|at| Point { scale, row: at[0], column: at[1] }));
            }
        }
        Ok(points)
    }

    /// Upright, since which way is up says much about a scene. Descriptors share what channels they can.
    pub fn describe(&self, rgb: &Tensor, points: &[Point], descriptors: &[Descriptor]) -> Described {
        let (mut in_use, mut patterns, mut length) = (Vec::new(), Vec::new(), 0);
        for (at, scale) in self.scales.iter().enumerate() {
            patterns.extend(scale.pattern().map(|offset| length + offset));
            // The coarsest stands in when there are no points, so that there is something to join.
            if points.iter().any(|point| point.scale == at) || (length == 0 && at + 1 == SIGMAS.len()) {
                in_use.push(scale);
                length += scale.cells_length();
            }
        }
        let (scales, starts): (Vec<_>, Vec<_>) = points
            .iter()
            .map(|&Point { scale, row, column }| (scale as i64, self.scales[scale].start_of(row, column)))
            .unzip();
        let [patterns, scales, starts] =
            [patterns, scales, starts].map(|numbers| Tensor::from_slice(&numbers).to_device(self.device));
        let index = patterns.view([-1, LENGTH]).index_select(0, &scales).g_add_(&starts.unsqueeze(1));

        // One channel at a time, which then stays in the processor's cache.
        let describe = |channel: Channel| {
            let plane = channel.of(rgb);
            let cells = Tensor::cat(&in_use.iter().map(|scale| scale.cells(&plane)).collect::<Vec<_>>(), 0);
            let histograms = cells.take(&index).g_mul_(&self.window);
            (channel, normalised(normalised(histograms, FLAT).clamp_max_(CLIP), CLIP))
        };
        let channels: BTreeSet<_> = descriptors.iter().flat_map(|it| it.channels()).copied().collect();
        Described(channels.into_iter().map(describe).collect())
    }
}

/// Rows that are shorter than `least` stay short, so that a flat patch is described by zeros.
fn normalised(mut rows: Tensor, least: f64) -> Tensor {
    let lengths = rows.linalg_norm(2, [1].as_slice(), true, Kind::Float).clamp_min_(least);
    rows.g_mul_(&lengths.reciprocal())
}
