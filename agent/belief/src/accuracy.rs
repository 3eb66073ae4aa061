//! How well beliefs agree with labels.

use serde::Serialize;

const CALIBRATION_BINS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// The share of all frames that are labelled wrongly.
    pub error: f64,
    /// The paper's measure: that share within each video, averaged over videos.
    pub clip_error: f64,
    /// Over frames. 1 where nothing is there and nothing is found.
    pub f1: f64,
    /// Runs of positive frames, and those of them in which some frame is called positive.
    pub events: u64,
    pub events_found: u64,
    /// Runs of frames called positive in which none is.
    pub false_ranges: u64,
    /// The mean squared difference between probability and label.
    pub brier: f64,
    /// With frames in ten bins by probability: the mean distance between a bin's probability and its share of positives.
    pub calibration_error: f64,
}

impl Accuracy {
    /// For each video, each frame's label and probability.
    pub fn of(videos: impl IntoIterator<Item = Vec<(bool, f64)>>) -> Self {
        let (mut clips, mut frames, mut wrong, mut clip_errors, mut hits, mut squares) =
            (0.0, 0.0, 0.0, 0.0, 0.0, 0.0);
        let (mut events, mut events_found, mut false_ranges) = (0, 0, 0);
        let mut surplus = [0.0; CALIBRATION_BINS];
        for video in videos {
            let called = |frame: &(bool, f64)| frame.1 > 0.5;
            let mistakes = video.iter().filter(|frame| called(frame) != frame.0).count() as f64;
            (clips, frames, wrong) = (clips + 1.0, frames + video.len() as f64, wrong + mistakes);
            clip_errors += mistakes / video.len() as f64;
            for frame @ (label, p) in &video {
                hits += f64::from(*label && called(frame));
                squares += (p - f64::from(*label)).powi(2);
                surplus[((p * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)] +=
                    p - f64::from(*label);
            }
            for event in video.chunk_by(|one, next| one.0 == next.0).filter(|run| run[0].0) {
                events += 1;
                events_found += u64::from(event.iter().any(called));
            }
            let ranges =
                video.chunk_by(|one, next| called(one) == called(next)).filter(|run| called(&run[0]));
            false_ranges += ranges.filter(|range| range.iter().all(|frame| !frame.0)).count() as u64;
        }
        Self {
            error: wrong / frames,
            clip_error: clip_errors / clips,
            f1: if wrong == 0.0 { 1.0 } else { 2.0 * hits / (2.0 * hits + wrong) },
            events,
            events_found,
            false_ranges,
            brier: squares / frames,
            calibration_error: surplus.iter().map(|sum| sum.abs()).sum::<f64>() / frames,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_case_worked_by_hand() {
        let accuracy = Accuracy::of([
            vec![(true, 1.0), (true, 0.0), (false, 0.0), (true, 0.5)],
            vec![(false, 1.0), (false, 0.0)],
        ]);
        let expected = Accuracy {
            error: 0.5,
            clip_error: 0.5,
            f1: 0.4,
            events: 2,
            events_found: 1,
            false_ranges: 1,
            brier: 2.25 / 6.0,
            calibration_error: 2.5 / 6.0,
        };
        assert_eq!(accuracy, expected);
    }
}
