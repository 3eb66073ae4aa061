//! A picture at one scale.
//!
//! It is sampled once in each sigma, which is a *step*. So a descriptor has the same shape at every scale, and
//! blurring, differentiating and sampling along one side are a single matrix.

use std::f64::consts::{PI, SQRT_2};

use tch::{Device, Kind, Tensor};

use crate::Picture;

const SIDE: i64 = Picture::SIDE as i64;
const ORIENTATIONS: i64 = 8;
/// Lowe's cells are three sigmas wide.
const CELL_STEPS: i64 = 3;
/// From a point to the farthest gradient that counts for it. Gradients lie halfway between points.
const REACH_STEPS: f64 = 6.5;
/// No point is nearer to the picture's edge.
const MARGIN_STEPS: f64 = 4.0;

/// Mikolajczyk and Schmid differentiate at 0.7 of the scale at which they integrate and take the Laplacian.
const INTEGRATION_STEPS: f64 = SQRT_2;
const HARRIS_K: f64 = 0.04;
/// About what a sharp corner gives whose contrast is a third of the picture's deviation.
const WEAKEST_CORNER: f64 = 1e-5;

pub struct Scale {
    /// In pixels.
    pub sigma: f64,
    /// How many places for a point there are along a side.
    pub places: i64,
    /// From pixels to where gradients lie: the blur, and its derivative.
    smooth: Tensor,
    slope: Tensor,
    /// From where gradients lie to the places.
    integrate: Tensor,
    /// From pixels to the places, at a finer scale, this one and a coarser: the blur, and its second derivative.
    laplacians: [[Tensor; 2]; 3],
    orientations: Tensor,
}

impl Scale {
    pub fn new(sigma: f64, device: Device) -> Self {
        let places = ((SIDE - 1) as f64 / sigma - 2.0 * MARGIN_STEPS) as i64 + 1;
        let samples = places + (2.0 * REACH_STEPS) as i64;
        let from = |first: f64, count: i64| Tensor::arange(count, (Kind::Double, Device::Cpu)) + first;
        let place = |matrix: Tensor| matrix.to_kind(Kind::Float).to_device(device);

        let centres = from(MARGIN_STEPS - REACH_STEPS, samples) * sigma;
        let is_inside = centres.ge(0).logical_and(&centres.le(SIDE - 1)).unsqueeze(1);
        let [smooth, slope, _] = derivatives(&centres, sigma).map(|matrix| place(matrix * &is_inside));
        let laplacians = [1.0 / SQRT_2, 1.0, SQRT_2].map(|ratio| {
            let [smooth, _, curve] =
                derivatives(&(from(MARGIN_STEPS, places) * sigma), ratio * INTEGRATION_STEPS * sigma);
            [smooth, curve].map(place)
        });
        let integrate = place(blur(&from(REACH_STEPS, places), INTEGRATION_STEPS, samples));
        // Of the two numbers for each, the one within half a turn of zero, as atan2 gives it.
        let orientations = place((from(3.0, ORIENTATIONS).remainder(ORIENTATIONS) - 3.0).view([-1, 1, 1]));
        Self { sigma, places, smooth, slope, integrate, laplacians, orientations }
    }

    /// Of a place, along either side.
    pub fn pixel(&self, place: i64) -> f64 {
        (place as f64 + MARGIN_STEPS) * self.sigma
    }

    /// To the right, and upwards.
    fn gradients(&self, plane: &Tensor) -> [Tensor; 2] {
        [filtered(plane, &self.smooth, &self.slope), -filtered(plane, &self.slope, &self.smooth)]
    }

    /// The orientation histogram of a cell at every step, as `[orientation, row, column]`, flattened.
    /// Neighbouring points share their cells, which is why this is quicker than describing each alone.
    pub fn cells(&self, plane: &Tensor) -> Tensor {
        let [right, up] = self.gradients(plane);
        let angle = up.atan2(&right) * (ORIENTATIONS as f64 / (2.0 * PI));
        let strength = (&right * &right).addcmul_(&up, &up).sqrt_();
        // Each gradient is shared between the two orientations that are nearest to it around the circle.
        let half_turn = ORIENTATIONS as f64 / 2.0;
        let mut shares = (angle - &self.orientations).abs_().g_sub_scalar_(half_turn).abs_();
        let votes = shares.g_sub_scalar_(half_turn - 1.0).relu_().g_mul_(&strength);
        // And between the nearest cells: two boxes make a triangle.
        let boxed = |map: Tensor, side: i64| {
            let length = map.size()[side as usize] - (CELL_STEPS - 1);
            (map.narrow(side, 0, length) + map.narrow(side, 1, length)).g_add_(&map.narrow(side, 2, length))
        };
        [1, 1, 2, 2].into_iter().fold(votes, boxed).view([-1])
    }

    /// The length of `cells`.
    pub fn cells_length(&self) -> i64 {
        ORIENTATIONS * self.cells_across().pow(2)
    }

    /// Where in `cells` the descriptor of a point starts.
    pub fn start_of(&self, row: i64, column: i64) -> i64 {
        row * self.cells_across() + column
    }

    /// Where its numbers lie from there: by row, column and orientation, as Lowe orders them.
    pub fn pattern(&self) -> impl Iterator<Item = i64> {
        (0..super::LENGTH).map(|at| {
            let (cell, orientation) = (at / ORIENTATIONS, at % ORIENTATIONS);
            orientation * self.cells_across().pow(2) + CELL_STEPS * self.start_of(cell / 4, cell % 4)
        })
    }

    fn cells_across(&self) -> i64 {
        self.places + 3 * CELL_STEPS
    }

    /// Whether each place has a Harris corner whose Laplacian peaks at this scale. The plane has a deviation of 1.
    pub fn corners(&self, plane: &Tensor) -> Tensor {
        let [right, up] = self.gradients(plane);
        let [xx, yy, xy] = [&right * &right, &up * &up, right * up]
            .map(|product| filtered(&product, &self.integrate, &self.integrate));
        let response = &xx * &yy - xy.square() - (xx + yy).square() * HARRIS_K;
        let around = response.unsqueeze(0).max_pool2d(3, 1, 1, 1, false).squeeze_dim(0);
        let [finer, here, coarser] = self
            .laplacians
            .each_ref()
            .map(|[smooth, curve]| (filtered(plane, smooth, curve) + filtered(plane, curve, smooth)).abs());
        response
            .ge_tensor(&around.clamp_min(WEAKEST_CORNER))
            .logical_and(&here.gt_tensor(&finer.maximum(&coarser)))
    }
}

fn filtered(plane: &Tensor, down: &Tensor, across: &Tensor) -> Tensor {
    down.mm(plane).mm(&across.tr())
}

/// A row of Gaussian weights for each centre. It sums to 1, even at an edge.
fn blur(centres: &Tensor, sigma: f64, length: i64) -> Tensor {
    let sigmas = (Tensor::arange(length, (Kind::Double, Device::Cpu)) - centres.unsqueeze(1)) / sigma;
    // Tails would become denormal numbers, which some processors multiply slowly.
    (sigmas.square() / -2.0).softmax(1, Kind::Double).threshold(1e-9, 0.0)
}

/// The blur and its first two derivatives by steps. Those sum to 0, so they ignore a shift of the light.
fn derivatives(centres: &Tensor, sigma: f64) -> [Tensor; 3] {
    let [before, here, after] = [-0.5, 0.0, 0.5].map(|shift| blur(&(centres + shift), sigma, SIDE));
    let (slope, curve) = ((&after - &before) * sigma, (after + before - &here * 2.0) * (2.0 * sigma).powi(2));
    [here, slope, curve]
}
