//! The paper's figures, as SVG.

use std::path::Path;

use anyhow::Context;
use framesift_belief::policy::answered;
use framesift_belief::{Belief, Request, strip};
use framesift_proto::FrameIndex;
use plotters::prelude::*;

use super::printable;
use crate::evaluation::Evaluation;
use crate::footage::Video;

pub const MAX_PLOTTED_VIDEOS: usize = 20;
const WIDTH: u32 = 860;
const PANEL_HEIGHT: u32 = 230;
/// Only the first few requests are numbered, as in Figure 4.
const NUMBERED: usize = 12;
const FONT: (&str, u32) = ("sans-serif", 16);
/// From Okabe and Ito's palette, which the colour-blind can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(230, 159, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];
const FULL: RGBColor = RGBColor(213, 94, 0);
const GRID: RGBColor = RGBColor(228, 228, 228);

pub fn save(path: &Path, text: &str) -> anyhow::Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

pub fn check_path(path: &Path) -> anyhow::Result<()> {
    super::check_path(path, "--plot", "svg")
}

/// Figure 5: accuracy against budget. With `by_clip` it is the paper's mean over clips.
pub fn curves(title: &str, evaluation: &Evaluation, by_clip: bool) -> anyhow::Result<String> {
    let accuracy =
        |of: &framesift_belief::Accuracy| 100.0 * (1.0 - if by_clip { of.clip_error } else { of.error });
    let points = || evaluation.curves.iter().flat_map(|curve| &curve.points);
    let right = points().map(|point| 100.0 * point.budget.0).fold(0.1, f64::max);
    let full = accuracy(&evaluation.full);
    let lowest = points().map(|point| accuracy(&point.accuracy)).fold(full, f64::min);

    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (WIDTH, 480)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .caption(printable(title), ("sans-serif", 22))
        .margin(16)
        .x_label_area_size(46)
        .y_label_area_size(60)
        .build_cartesian_2d(0.0..right, (lowest - 1.0).max(0.0)..100.0)?;
    let measure = if by_clip { "accuracy, mean over clips (%)" } else { "frames labelled rightly (%)" };
    chart
        .configure_mesh()
        .x_desc("budget (% of frames)")
        .y_desc(measure)
        .label_style(FONT)
        .max_light_lines(0)
        .bold_line_style(GRID)
        .draw()?;

    let key = |colour: RGBColor| {
        move |(x, y): (i32, i32)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(2))
    };
    chart
        .draw_series(DashedLineSeries::new([(0.0, full), (right, full)], 8, 5, FULL.stroke_width(2)))?
        .label("every frame")
        .legend(key(FULL));
    for curve in evaluation.curves.iter().rev() {
        let colour = COLOURS[curve.policy as usize];
        let line = curve.points.iter().map(|point| (100.0 * point.budget.0, accuracy(&point.accuracy)));
        chart
            .draw_series(LineSeries::new(line, colour.filled().stroke_width(2)).point_size(2))?
            .label(curve.policy.to_string())
            .legend(key(colour));
    }
    chart
        .configure_series_labels()
        .position(if full - lowest > 100.0 - full {
            SeriesLabelPosition::LowerRight
        } else {
            SeriesLabelPosition::UpperRight
        })
        .label_font(FONT)
        .background_style(WHITE)
        .border_style(GRID)
        .draw()?;
    drop((chart, page));
    Ok(svg)
}

/// Figures 3 and 4: for each video its belief, the frames seen, and the truth if it is known.
pub fn beliefs(
    question: &str,
    videos: &[Video],
    belief: &dyn Belief,
    bought: &[Request],
    truth: Option<&[Vec<bool>]>,
) -> anyhow::Result<String> {
    let mut svg = String::new();
    let page =
        SVGBackend::with_string(&mut svg, (WIDTH, PANEL_HEIGHT * videos.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    for (at, (video @ Video { info, .. }, panel)) in
        videos.iter().zip(page.split_evenly((videos.len(), 1))).enumerate()
    {
        let frames = video.frames().0 as f64;
        let key = if truth.is_some() {
            "line: belief; dots: frames seen; shaded: truth"
        } else {
            "line: belief; dots: frames seen"
        };
        let mut chart = ChartBuilder::on(&panel)
            .caption(printable(&format!("{question} in {} ({key})", info.name)), FONT)
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(52)
            .build_cartesian_2d(0.0..frames, -0.06..1.2)?;
        let (whole, up_to_one) = (
            |frame: &f64| format!("{:.0}", frame + video.first_frame.0 as f64),
            |p: &f64| if *p <= 1.0 { format!("{p:.1}") } else { String::new() },
        );
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("frame")
            .y_desc("probability")
            .y_labels(3)
            .x_label_formatter(&whole)
            .y_label_formatter(&up_to_one);
        mesh.label_style(FONT).disable_mesh().draw()?;

        let mut start = 0;
        for run in truth.map_or(&[][..], |truth| &truth[at]).chunk_by(|one, next| one == next) {
            let corners = [(start as f64, 0.0), ((start + run.len()) as f64, 1.0)];
            chart.draw_series(run[0].then(|| Rectangle::new(corners, COLOURS[2].mix(0.22).filled())))?;
            start += run.len();
        }
        let cells = video.frames().0.min(2 * u64::from(WIDTH));
        let line = strip(belief, at, video.frames(), cells)
            .into_iter()
            .enumerate()
            .map(|(cell, p)| ((cell as f64 + 0.5) * frames / cells as f64, p));
        chart.draw_series(LineSeries::new(line, COLOURS[0].stroke_width(2)))?;
        let place = |frame: FrameIndex| (frame.0 as f64 + 0.5, belief.probability(at, frame));
        chart.draw_series(
            answered(belief.scores(at)).map(|(frame, _)| Circle::new(place(frame), 3, COLOURS[1].filled())),
        )?;
        let first = (1..).zip(bought.iter().filter(|request| request.video == at).take(NUMBERED));
        chart.draw_series(first.map(|(order, request)| {
            EmptyElement::at(place(request.frame)) + Text::new(format!("{order}"), (-4, -18), FONT)
        }))?;
    }
    drop(page);
    Ok(svg)
}
