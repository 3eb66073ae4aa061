//! What is really in each frame, from the files that users have.

mod extents;
mod imagenet;
mod names;
mod numbers;
mod ranges;
mod sheet;
mod times;
pub mod trace;
pub mod trec;

use std::path::Path;

use anyhow::{Context, ensure};

pub use ranges::concepts;

use crate::footage::Video;

pub struct Truth {
    /// For each video, each frame's label.
    pub videos: Vec<Vec<bool>>,
    /// The paper's protocol for ImageNet-VID: only videos with a positive frame, in clips.
    pub as_in_the_paper: bool,
}

impl Truth {
    /// `path` is a CSV file of ranges, or a folder of ImageNet-VID annotations.
    pub fn read(path: &Path, concept: &str, classes: &[String], videos: &[Video]) -> anyhow::Result<Self> {
        let as_in_the_paper = path.is_dir();
        ensure!(
            as_in_the_paper || classes.is_empty(),
            "--classes is for a folder of ImageNet-VID annotations, and {} is none",
            path.display()
        );
        let read = if as_in_the_paper {
            imagenet::read(
                path,
                if classes.is_empty() { vec![concept] } else { classes.iter().map(String::as_str).collect() },
                videos,
            )
        } else {
            ranges::read(path, concept, videos)
        };
        Ok(Self { videos: read.with_context(|| path.display().to_string())?, as_in_the_paper })
    }

    /// The videos that chains are fitted to and tested on.
    pub fn in_use(&self) -> impl Iterator<Item = (usize, &Vec<bool>)> {
        self.videos.iter().enumerate().filter(|(_, labels)| !self.as_in_the_paper || labels.contains(&true))
    }
}
