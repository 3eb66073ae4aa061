//! A lesson between two runs of the real program.

use std::path::Path;

use clap::Parser;
use framesift_belief::hits;
use framesift_belief::tracked::{Settings, Tracked, Watched};
use framesift_proto::{FrameRange, Millis, Track};
use framesift_tests::footage::ffmpeg;
use framesift_tests::labels::{Verdict as Judged, found};
use framesift_tests::programs::{Agent, Server};
use framesift_vision::{DeviceChoice, Network};

use super::*;
use crate::sources::Sources;
use crate::stock::Footage;

/// A box shows for 3 s in every 8, at 5 frames a second. It is red and blue in turn.
const BOXES: &str = "-f lavfi -i color=gray:s=160x120:r=5:d=32 -vf \
    drawbox=40:30:70:60:red:fill:enable='between(mod(t,16),2,4.9)',drawbox=40:30:70:60:blue:fill:enable='between(mod(t,16),10,12.9)'";

fn events(starts: &[u64]) -> Vec<FrameRange> {
    starts.iter().map(|start| FrameRange::new(*start, start + 14)).collect()
}

async fn search(agent: &Agent, server: &Server, options: &str) -> Vec<FrameRange> {
    let arguments = format!("search {} --blind --format json {options}", server.connect.reveal());
    found(&agent.run(arguments.split(' ')).await.json(), "boxes.mp4")
}

async fn lesson(question: Question, home: &Path, videos: &[Video]) -> Lesson {
    let (backend, store) = (Backend::choose(DeviceChoice::Cpu).unwrap(), Store::open(home).await.unwrap());
    let scorer = Scorer::new(&question, backend, &store).await.unwrap();
    let mut lesson = Lesson::new(Arc::new(question), Arc::new(scorer), backend, &store).await.unwrap();
    lesson.study(videos).await.unwrap();
    lesson
}

fn scores(lesson: &Lesson) -> Vec<Score> {
    lesson.looks().iter().map(|look| look.score).collect()
}

/// What a page would show.
fn shown(lesson: &Lesson, video: &Video) -> Vec<FrameRange> {
    let settings = Settings { reads_crops: false, moving_only: false, pays_bytes: false, is_frugal: false };
    let (timeline, track) = (video.timeline.clone(), Track::unknown(video.extent()));
    let watched = Watched { timeline, origin: Millis(0), track, region: video.framing.area() };
    let mut policy = Tracked::new(&lesson.question().knowledge(), vec![watched], settings);
    lesson.tell(&mut policy, 0..1);
    hits(policy.belief().as_ref(), 0, &video.timeline).iter().map(|hit| hit.frames).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saved_lesson_finds_what_it_found_and_can_be_taught_on() {
    #[derive(Parser)]
    struct Arguments {
        #[command(flatten)]
        sources: Sources,
    }
    let (folder, agent) = (tempfile::tempdir().unwrap(), Agent::default());
    let (home, example) = (agent.home.path(), agent.home.path().join("red.png"));
    ffmpeg(folder.path(), &format!("{BOXES} boxes.mp4"));
    ffmpeg(folder.path(), &format!("-ss 3 -i boxes.mp4 -frames:v 1 {}", example.display()));
    let server = Server::start(folder.path(), &[]).await;
    let like = format!("--like {} --features resnet18 --budget 50frames --in-flight 3", example.display());
    Judged::of(&search(&agent, &server, &like).await, &events(&[10, 50, 90, 130])).assert_right(0.9);

    let sources = Arguments::parse_from(["", &server.connect.reveal()]).sources;
    let videos = Footage::open(&sources, None).await.unwrap().videos;
    let mut first = lesson(Question::example(&example, Network::Resnet18).unwrap(), home, &videos).await;
    let is_red = |look: &Look| (10..25).contains(&(look.request.frame.0 % 80));
    let (untaught, red) = (scores(&first), first.looks().iter().find(|look| is_red(look)).unwrap().stored);
    let passed: Vec<_> = first.looks().iter().map(|look| look.stored).take(5).collect();
    first.judge(red, Some(false), &passed).unwrap();
    assert_ne!(scores(&first), untaught);
    first.judge(red, None, &[]).unwrap();
    assert_eq!(scores(&first), untaught);
    // One no does for both blue boxes.
    let is_blue = |look: &&Look| (50..65).contains(&(look.request.frame.0 % 80));
    let blue = first.looks().iter().find(is_blue).unwrap().stored;
    first.judge(blue, Some(false), &[]).unwrap();
    Judged::of(&shown(&first, &videos[0]), &events(&[10, 90])).assert_right(0.9);
    first.judge(blue, None, &[]).unwrap();
    assert_eq!(scores(&first), untaught);
    for _ in 0..6 {
        let look = first.questions(1)[0];
        first.judge(look.stored, Some(is_red(look)), &[]).unwrap();
    }
    Judged::of(&shown(&first, &videos[0]), &events(&[10, 90])).assert_right(0.9);
    // No scorer can tell this one from its neighbours, so only its pin shows it.
    let odd = first.looks().iter().find(|look| look.request.frame.0 > 150).unwrap();
    let (odd, odd_frame) = (odd.stored, odd.request.frame);
    first.judge(odd, Some(true), &[]).unwrap();
    let on_the_page = shown(&first, &videos[0]);
    assert!(on_the_page.iter().any(|hit| (hit.first_frame..=hit.last_frame).contains(&odd_frame)));

    let path = home.join("concepts/red.json");
    std::fs::create_dir(home.join("concepts")).unwrap();
    std::fs::write(&path, "earlier").unwrap();
    assert!(first.taught.write(&path, "red", false).unwrap_err().is::<Taken>());
    assert_eq!(std::fs::read(&path).unwrap(), b"earlier");
    first.taught.write(&path, "red", true).unwrap();
    assert_eq!(search(&agent, &server, "--concept red --budget 0frames").await, on_the_page);

    // With an empty store it has only what it learnt.
    let colleague = Agent::default();
    std::fs::create_dir(colleague.home.path().join("concepts")).unwrap();
    std::fs::copy(&path, colleague.home.path().join("concepts/red.json")).unwrap();
    let found_afresh = search(&colleague, &server, "--concept red --budget 40frames").await;
    Judged::of(&found_afresh, &events(&[10, 90])).assert_right(0.9);

    let saved = Taught::parse(&std::fs::read(&path).unwrap()).unwrap();
    let mut second = lesson(Question::Taught(Box::new(saved)), home, &videos).await;
    assert_eq!((scores(&second), shown(&second, &videos[0])), (scores(&first), on_the_page));
    second.judge(odd, None, &[]).unwrap();
    second.judge(red, Some(true), &[]).unwrap();
    assert!(second.questions(100).iter().all(|look| first.verdict(look).is_none() || look.stored == odd));
    let carried_on = second.scorer().await.unwrap();
    for look in second.looks() {
        let shot = Shot { stored: Some(look.stored), picture: None, closeup: None };
        assert_eq!(carried_on.score(&shot).await.unwrap(), look.score);
    }
}
