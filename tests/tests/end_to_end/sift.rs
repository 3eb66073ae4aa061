//! train --features sift, and search and eval with what it makes.

use std::path::PathBuf;

use framesift_tests::footage::ffmpeg;
use framesift_tests::labels::{Verdict, found};
use framesift_tests::programs::{Agent, Outcome};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::YARD;

/// The yard at a frame a second, as three videos in which the ball comes once.
struct Course {
    folder: TempDir,
    agent: Agent,
}

impl Course {
    fn new() -> Self {
        let course = Self { folder: tempfile::tempdir().unwrap(), agent: Agent::default() };
        for (name, start) in [("a.mp4", 3), ("b.mp4", 28), ("c.mp4", 44)] {
            let yard = YARD.argument("video/yard.mp4");
            ffmpeg(course.folder.path(), &format!("-ss {start} -t 12 -i {yard} -vf framestep=10 {name}"));
        }
        course.label("a.mp4,4,9\nb.mp4,2,9\nc.mp4,4,8");
        course
    }

    fn home(&self, name: &str) -> PathBuf {
        self.agent.home.path().join(name)
    }

    fn label(&self, rows: &str) {
        std::fs::write(self.home("labels.csv"), format!("video,first_frame,last_frame\n{rows}\n")).unwrap();
    }

    fn command(&self, verb: &str, source: &str, options: &str) -> tokio::process::Command {
        let mut command = self.agent.command([verb, source, "--concept", "ball"]);
        command.args(options.split_whitespace()).current_dir(self.agent.home.path());
        command
    }

    /// As on a machine that has no model, and no means to get one.
    async fn offline(&self, verb: &str, source: &str, options: &str) -> Outcome {
        let mut command = self.command(verb, source, options);
        command.env("HF_HOME", self.home("hub")).env_remove("HF_HUB_CACHE").env("HF_ENDPOINT", "no hub");
        Outcome::of(command.spawn().unwrap()).await
    }

    async fn train(&self, options: &str) -> Outcome {
        self.offline("train", self.footage(), &format!("--labels labels.csv {options}")).await
    }

    fn footage(&self) -> &str {
        self.folder.path().to_str().unwrap()
    }
}

#[tokio::test]
async fn a_sift_concept_is_trained_searched_for_and_evaluated_without_any_model() {
    let (course, yard) = (Course::new(), YARD.argument("video"));
    course.train("--features resnet18").await.assert_error("cannot download");
    let trained = course.train("--features sift --words 24").await;
    for said in [
        "SIFT, from 19 frames with it and 17 without",
        "of 10 feature sets",
        "over 3 folds of whole videos",
        "videos that it did not train on: 100.0%",
    ] {
        assert!(trained.stdout.contains(said), "{said}: {trained:?}");
    }

    let report = course.offline("search", &yard, "--budget 8% --format json").await.json();
    Verdict::of(&found(&report, "yard.mp4"), &YARD.events).assert_right(0.95);
    crate::concepts::assert_only_familiar_footage_is_judged(&course.agent, "ball").await;

    // Against the opposite labels, the six frames that are wanted come seventh to twelfth.
    let last_six = (1..=6).map(|found| f64::from(found) / f64::from(6 + found)).sum::<f64>() / 6.0;
    for (rows, error, precision) in [("a.mp4,4,9", 0.0, 1.0), ("a.mp4,0,3\na.mp4,10,11", 1.0, last_six)] {
        course.label(rows);
        let options = "--labels labels.csv --video a.mp4 --budgets 50% --format json";
        let evaluation = course.offline("eval", course.footage(), options).await.json();
        assert_eq!([&evaluation["full"]["error"], &evaluation["average_precision"]], [error, precision]);
    }

    let path = course.home("concepts/ball.json");
    let whole: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    for (part, damaged, cause) in [
        ("/svm/terms", json!([]), "do not fit together"),
        ("/svm/terms/0/examples/0", json!("AAAA"), "do not fit together"),
        ("/svm/terms/0/set/words/words", json!(""), "do not fit together"),
        ("/svm/terms/0/set/words/width", json!(0), "do not fit together"),
        ("/svm/machine/coefficients", json!([1]), "do not fit together"),
        ("/svm/sigmoid", json!(null), "nor a whole SVM"),
    ] {
        let mut concept = whole.clone();
        *concept.pointer_mut(part).unwrap() = damaged;
        std::fs::write(&path, concept.to_string()).unwrap();
        course.offline("search", &yard, "").await.assert_error(cause);
    }
}

#[tokio::test]
async fn a_network_is_among_the_feature_sets_and_one_video_is_tuned_on_its_stretches() {
    let course = Course::new();
    let run = async |verb, options| {
        Outcome::of(course.command(verb, course.footage(), options).spawn().unwrap()).await
    };
    std::fs::create_dir(course.home("concepts")).unwrap();
    std::fs::write(course.home("concepts/ball.json"), "an earlier one").unwrap();
    let options = "--labels labels.csv --video a.mp4 --features sift,resnet18 --words 2 --assignment hard";
    let trained = run("train", options).await;
    assert!(
        trained.stdout.contains("of 11 feature sets") && trained.stdout.contains("3 folds of stretches"),
        "{trained:?}"
    );
    let evaluation =
        run("eval", "--labels labels.csv --video b.mp4 --budgets 50% --format json").await.json();
    assert_eq!(evaluation["average_precision"], 1.0, "{evaluation}");
}

#[tokio::test]
async fn sift_refuses_what_it_cannot_learn_from() {
    let course = Course::new();
    course.train("--features sift --words 4001").await.assert_error("2..=4000");
    course.train("--words 100").await.assert_error("are for --features sift");
    course.label("a.mp4,4,5");
    course.train("--features sift --video a.mp4").await.assert_error("at least 3 frames with the concept");
    assert!(!course.home("concepts/ball.json").exists());
}
