//! train, and search and eval with what it makes.

use std::path::Path;

use framesift_proto::FrameRange;
use framesift_tests::footage::ffmpeg;
use framesift_tests::labels::{Verdict, found};
use framesift_tests::programs::{Agent, Server};
use framesift_tests::skip;
use serde_json::Value;
use tempfile::TempDir;

use crate::YARD;

/// The yard at 2 frames a second, cut in two.
fn training_footage() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, start) in [("a.mp4", 0), ("b.mp4", 25)] {
        ffmpeg(
            folder.path(),
            &format!("-ss {start} -t 25 -i {} -vf framestep=5 {name}", YARD.argument("video/yard.mp4")),
        );
    }
    folder
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A test card with a square of the ball's chequers, which a concept of the ball takes for it beyond doubt.
fn make_strange_footage(folder: &Path) {
    let card = "[0]crop=70:70:40:29[square];testsrc=s=192x128:r=10:d=4[card];[card][square]overlay=60:29";
    let yard = YARD.argument("video/yard.mp4");
    ffmpeg(folder, &format!("-ss 31 -t 4 -i {yard} -filter_complex {card} -pix_fmt yuv420p strange.mp4"));
}

/// The concept is of the yard's ball, which never leaves one new video. The other is of nothing like the yard.
pub async fn assert_only_familiar_footage_is_judged(agent: &Agent, concept: &str) {
    let folder = tempfile::tempdir().unwrap();
    let yard = YARD.argument("video/yard.mp4");
    ffmpeg(folder.path(), &format!("-ss 31 -t 4 -i {yard} -vf eq=brightness=-0.1 always.mp4"));
    make_strange_footage(folder.path());
    let options = ["--concept", concept, "--budget", "12frames", "--format", "json"];
    let outcome = agent.run(["search", text(folder.path())].iter().chain(&options)).await;
    assert!(outcome.code == 3 && outcome.stderr.contains("cannot judge \"strange.mp4\""), "{outcome:?}");
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert_eq!(found(&report, "always.mp4"), [FrameRange::new(0, 39)], "{report}");
    assert_eq!(found(&report, "strange.mp4"), [], "{report}");
    assert_eq!(report["videos"][1]["unjudged"][0]["last_frame"], 39, "{report}");
}

#[tokio::test]
async fn a_ranking_takes_a_concepts_word_on_strange_footage_only_for_want_of_any_other() {
    if skip::without_siglip() {
        return;
    }
    let (footage, agent) = (training_footage(), Agent::default());
    let [labels, strange] = ["labels.csv", "strange.mp4"].map(|name| agent.home.path().join(name));
    std::fs::write(&labels, "video,start_s,end_s\na.mp4,7,13\nb.mp4,5,13\nb.mp4,23,25\n").unwrap();
    make_strange_footage(agent.home.path());
    // SigLIP sees no giraffe in either, and the other name tells it nothing.
    for (name, on_strange) in [("giraffe", "examples"), ("xq7", "detectors")] {
        agent.run(["train", text(footage.path()), "--labels", text(&labels), "--concept", name]).await;
        for (source, trusted) in [(&footage.path().join("a.mp4"), "detectors"), (&strange, on_strange)] {
            let options = ["--for", name, "--budget", "4frames", "--format", "json"];
            let ranking = agent.run(["rank", text(source)].iter().chain(&options)).await.json();
            assert_eq!(ranking["trusted"], trusted, "{ranking}");
        }
    }
}

#[tokio::test]
async fn a_trained_concept_is_found_at_another_frame_rate_and_drawn() {
    let (footage, agent) = (training_footage(), Agent::default());
    let [labels, plot, truth] =
        ["labels.csv", "plot.svg", "truth.csv"].map(|name| agent.home.path().join(name));
    std::fs::write(&labels, "\u{feff}My labels\r\n\r\nVideo;Concept;Start (s);End (s)\r\nA.MP4;Ball/<1>;7,0;13\r\n;;;\r\nb;ball/<1>;5;0:13\r\nb.mp4;ball/<1>;23;25\r\n").unwrap();
    let trained =
        agent.run(["train", text(footage.path()), "--labels", text(&labels), "--concept", "ball/<1>"]).await;
    assert!(
        trained.stdout.contains("from 32 frames with it and 68 without")
            && trained.stdout.contains("videos that it did not train on: 100.0%"),
        "{trained:?}"
    );

    std::fs::write(&truth, "video,first_frame,last_frame\nyard.mp4,70,129\n").unwrap();
    for (policy, least_f1) in [("auto", 0.97), ("paper", 0.9), ("uniform", 0.9), ("bisect", 0.9)] {
        let fresh = Agent::default();
        std::os::unix::fs::symlink(agent.home.path().join("concepts"), fresh.home.path().join("concepts"))
            .unwrap();
        let options = [
            "--budget",
            "8%",
            "--format",
            "json",
            "--policy",
            policy,
            "--plot",
            text(&plot),
            "--labels",
            text(&truth),
        ];
        let report = fresh
            .run(["search", &YARD.argument("video"), "--concept", "BALL/<1>"].iter().chain(&options))
            .await
            .json();
        Verdict::of(&found(&report, "yard.mp4"), &YARD.events).assert_right(least_f1);
        let unseen: Option<FrameRange> =
            serde_json::from_value(report["videos"][0]["longest_unseen"].clone()).unwrap();
        // Only `auto` has the change track to account for the frames between its looks.
        assert!(
            report["videos"][0]["expected_missed_s"].is_f64()
                && unseen.is_some_and(|unseen| unseen.frames().0 > 5) != (policy == "auto"),
            "{report}"
        );
        let svg = std::fs::read_to_string(&plot).unwrap();
        assert!(
            svg.contains("ball/&lt;1&gt; in yard.mp4")
                && report["spent"]["frames"] == svg.matches("<circle").count(),
            "{svg}"
        );
    }

    assert_only_familiar_footage_is_judged(&agent, "ball/<1>").await;

    let stored =
        std::fs::read_dir(agent.home.path().join("concepts")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(
        &stored,
        std::fs::read_to_string(&stored).unwrap().replace("\"format\":4", "\"format\":9"),
    )
    .unwrap();
    agent
        .run(["search", text(footage.path()), "--concept", "ball/<1>"])
        .await
        .assert_error("newer framesift");
    agent.run(["search", text(footage.path()), "--concept", "bat"]).await.assert_error("no concept \"bat\"");
}

#[tokio::test]
async fn doubtful_labels_are_refused_by_line_and_a_server_is_not_drained_unasked() {
    let (footage, agent) = (training_footage(), Agent::default());
    let labels = agent.home.path().join("labels.csv");
    let server = Server::start(footage.path(), &[]).await;
    std::fs::write(&labels, "video,thing,start,end\na.mp4,ball,1,2\n").unwrap();
    agent
        .run(["train", text(footage.path()), "--labels", text(&labels), "--concept", "ball"])
        .await
        .assert_error("give `thing` that name");
    for (rows, cause) in [
        ("first_frame,last_frame\nx/a.mp4,ball,1,3\ny/a.mp4,ball,1,2", "could both be"),
        (
            "first_frame,last_frame\na.mp4,ball,1,50\nb.mp4,cat,1,2",
            "line 2: last_frame \"50\" is past the end",
        ),
        ("first_frame,last_frame\na.mp4,ball,9,3\nb.mp4,cat,1,2", "before the first"),
        ("first_frame,last_frame\na.mp4,ball,1.5,3\nb.mp4,cat,1,2", "not a whole number"),
        (
            "first_frame,last_frame\na.mp4,ball,1,3\nbb.mp4,ball,1,2",
            "line 3: video \"bb.mp4\" is not among the videos",
        ),
        ("first_frame,last_frame\na.mp4,cat,1,3", "only for [\"cat\"]"),
        ("start_s,end_s\na.mp4,ball,1,5,2,5", "more cells than the header"),
        ("start_s,end_s\na.mp4,ball,\"1,500\",9\nb.mp4,cat,1,2", "thousands or have decimals"),
        (
            "start_time,end_time\na.mp4,ball,2026-03-29 10:00Z,2026-03-29 10:01Z\nb.mp4,cat,1,2",
            "has no clock",
        ),
        (
            "first_frame,last_frame,start_s,end_s\na.mp4,ball,2,5,1,9\nb.mp4,cat,1,2",
            "end_s \"9\" disagrees with last_frame",
        ),
        ("first_frame,last_frame,start_s,end_s\na.mp4,ball,2,5,1,3\nb.mp4,ball,,,1,2", "buying 100 frames"),
        ("start_s,end_s,start_time,end_time\na.mp4,ball,1,3,,\nb.mp4,cat,1,2,,", "buying 100 frames"),
        ("first_frame,last_frame\na.mp4,ball,1,3\nb.mp4,ball\0,1,2", "has a control character"),
        ("begin,stop\na.mp4,ball,1,2\nb.mp4,cat,1,2", "needs the columns"),
        ("first_frame,last_frame\na.mp4,ball,1,3\nb.mp4,cat,1,2", "buying 100 frames"),
    ] {
        std::fs::write(&labels, format!("video,concept,{rows}\n")).unwrap();
        agent
            .run(["train", &server.connect.reveal(), "--labels", text(&labels), "--concept", "ball"])
            .await
            .assert_error(cause);
    }
}

#[tokio::test]
async fn imagenet_vid_is_read_in_its_own_layout_and_tested_as_the_paper_does() {
    let (root, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    for (video, frames) in
        [("train/a/one", 50..150), ("train/a/two", 280..330), ("val/long", 100..420), ("val/empty", 0..20)]
    {
        let [pictures, annotations] =
            ["Data", "Annotations"].map(|half| root.path().join(half).join("VID").join(video));
        [&pictures, &annotations].iter().for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        for (at, frame) in frames.enumerate() {
            std::fs::copy(YARD.path(&format!("stills/{frame}.jpg")), pictures.join(format!("{at:06}.JPEG")))
                .unwrap();
            let is_ball = YARD.events.iter().any(|event| event.contains(framesift_proto::FrameIndex(frame)));
            // A bus, or else a dog.
            let object = format!(
                "<object><trackid>0</trackid><name>{}</name></object>",
                if is_ball { "n02924116" } else { "n02084071" }
            );
            std::fs::write(
                annotations.join(format!("{at:06}.xml")),
                format!("<annotation><folder>{video}</folder>{object}</annotation>"),
            )
            .unwrap();
        }
    }
    let run = async |command: &str, split: &str, options: &[&str]| {
        let [pictures, annotations] =
            ["Data", "Annotations"].map(|half| root.path().join(half).join("VID").join(split));
        let fixed = [
            command,
            text(&pictures),
            "--labels",
            text(&annotations),
            "--concept",
            "vehicle",
            "--classes",
            "bicycle,motorcycle,car,bus",
        ];
        agent.run(fixed.iter().chain(options)).await
    };
    assert!(run("train", "train", &[]).await.stdout.contains("from 90 frames with it and 60 without"));

    let plot = root.path().join("figure5.svg");
    let evaluation =
        run("eval", "val", &["--policy", "paper", "--format", "json", "--plot", text(&plot)]).await.json();
    let points = evaluation["curves"][0]["points"].as_array().unwrap();
    assert_eq!(
        [&evaluation["videos"], &evaluation["frames"], &points[4]["frames"], &points[20]["frames"]],
        [2, 320, 6, 32]
    );
    assert!(
        points.len() == 21
            && evaluation["full"]["error"] == 0.0
            && points[20]["clip_error"].as_f64() < points[0]["clip_error"].as_f64(),
        "{evaluation}"
    );
    assert!(std::fs::read_to_string(plot).unwrap().contains("mean over clips"));
}
