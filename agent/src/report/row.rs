//! A range or a shot as a row of CSV, which can be corrected and read back as a label.

use framesift_proto::FrameIndex;

use super::Stretch;

pub struct Row<'a> {
    pub video: &'a str,
    pub source: &'a str,
    pub concept: &'a str,
    pub stretch: Stretch,
    pub score: f64,
    pub best_frame: Option<FrameIndex>,
}

impl Row<'_> {
    pub fn header(score: &str) -> impl Iterator<Item = &str> {
        let place = ["video", "concept", "first_frame", "last_frame", "start_s", "end_s"];
        place.into_iter().chain([score, "best_frame", "source", "start_time", "end_time"])
    }

    pub fn cells(self) -> impl Iterator<Item = String> + use<> {
        let Stretch { frames, start_s, end_s, start_time, end_time } = self.stretch;
        [
            self.video.to_owned(),
            self.concept.to_owned(),
            frames.first_frame.to_string(),
            frames.last_frame.to_string(),
            start_s.0.to_string(),
            end_s.0.to_string(),
            self.score.to_string(),
            or_blank(self.best_frame),
            self.source.to_owned(),
            or_blank(start_time),
            or_blank(end_time),
        ]
        .into_iter()
    }
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
