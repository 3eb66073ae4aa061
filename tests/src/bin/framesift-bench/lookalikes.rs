//! How many noes on the page it takes to be rid of a lookalike, and whether it stays away from other footage.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use framesift_proto::FrameRange;
use framesift_tests::browser::Ui;
use framesift_tests::footage::{ffmpeg, recording};
use framesift_tests::labels;
use framesift_tests::programs::{Agent, Server};
use serde_json::{Value, json};

use crate::{data, header};

struct Case {
    scene: &'static str,
    concept: &'static str,
    frames_a_second: u64,
    question: Question,
    /// The scene's events that are wanted, by their lengths in frames. The rest are lookalikes.
    wanted: &'static [u64],
}

enum Question {
    Phrase(&'static str),
    /// A frame of the scene's clip, and the network.
    Like(u64, &'static str),
}

const CROSSING: Case = Case {
    scene: "crossing",
    concept: "car",
    frames_a_second: 12,
    question: Question::Phrase("a white car"),
    wanted: &[30, 50],
};
const ROOM: Case = Case {
    scene: "room",
    concept: "person",
    frames_a_second: 10,
    question: Question::Like(130, "resnet18"),
    wanted: &[136],
};
const CASES: [Case; 11] = [
    CROSSING,
    Case { question: Question::Phrase("a white Porsche"), wanted: &[30], ..CROSSING },
    Case { question: Question::Like(80, "resnet18"), wanted: &[50], ..CROSSING },
    Case { question: Question::Like(80, "siglip"), wanted: &[50], ..CROSSING },
    Case { question: Question::Phrase("a Prius"), wanted: &[50, 55], ..CROSSING },
    Case { question: Question::Like(330, "resnet18"), wanted: &[30], ..CROSSING },
    Case { question: Question::Like(210, "siglip"), wanted: &[55], ..CROSSING },
    ROOM,
    Case { question: Question::Like(130, "siglip"), ..ROOM },
    Case { question: Question::Like(340, "resnet18"), wanted: &[219], ..ROOM },
    Case { question: Question::Like(1060, "siglip"), wanted: &[275], ..ROOM },
];

pub async fn run(work: &Path) {
    let mut columns = vec!["footage", "question", "wanted", "false, untaught"];
    columns.extend([
        "noes alone",
        "missed",
        "false elsewhere",
        "noes after a yes",
        "missed",
        "false elsewhere",
    ]);
    header(&columns);
    for cases in CASES.chunk_by(|one, next| one.scene == next.scene) {
        let footage = [Footage::of(&cases[0], work, 21).await, Footage::of(&cases[0], work, 22).await];
        for case in cases {
            let (features, subject, question) = case.subject();
            let (mut wanted, mut wrong, agent) = (0, Vec::new(), Agent::default());
            for footage in &footage {
                let page = Page::search(&agent, footage, case, features, &subject).await;
                wanted += page.wanted.len();
                wrong.push(page.errors().await.1.to_string());
            }
            print!("| {} | {question} | {wanted} | {} |", case.scene, wrong.join(" and "));
            for gives_a_yes in [false, true] {
                let page = Page::search(&agent, &footage[0], case, features, &subject).await;
                let (noes, colleague) = (page.teach(gives_a_yes).await, Agent::default());
                let concepts = [&agent, &colleague].map(|agent| agent.home.path().join("concepts"));
                std::os::unix::fs::symlink(&concepts[0], &concepts[1]).unwrap();
                let taught = json!({ "concept": "taught" });
                let (missed, wrong) =
                    Page::search(&colleague, &footage[1], case, features, &taught).await.errors().await;
                print!(" {noes} | {} | {wrong} |", page.errors().await.0 + missed);
            }
            println!();
        }
    }
}

struct Footage {
    server: Server,
    events: Vec<FrameRange>,
}

impl Footage {
    async fn of(case: &Case, work: &Path, seed: u32) -> Self {
        let scene = data(&format!("scenes/{}.json", case.scene));
        let (folder, labels) = recording(work, &scene, &format!("--minutes 15 --events 24 --seed {seed}"));
        Self {
            server: Server::start(&folder, &[]).await,
            events: labels::read(&labels, "recording.mp4", case.concept),
        }
    }
}

impl Case {
    /// The network, what the page sends, and what the table says.
    fn subject(&self) -> (&str, Value, String) {
        match self.question {
            Question::Phrase(phrase) => ("siglip", json!({ "phrase": phrase }), phrase.to_owned()),
            Question::Like(frame, network) => {
                let cutting =
                    format!("-i {}.mp4 -vf select=eq(n\\,{frame}) -frames:v 1 -f apng -", self.scene);
                let base64 = BASE64_STANDARD.encode(ffmpeg(&data("videos"), &cutting));
                (
                    network,
                    json!({ "picture": { "name": "frame", "base64": base64 } }),
                    format!("frame {frame}, {network}"),
                )
            }
        }
    }

    /// In milliseconds.
    fn wanted_in(&self, footage: &Footage) -> Vec<Range<u64>> {
        let at = |frame: u64| 1000 * frame / self.frames_a_second;
        let wanted = footage.events.iter().filter(|event| self.wanted.contains(&event.frames().0));
        wanted.map(|event| at(event.first_frame.0)..at(event.last_frame.0 + 1)).collect()
    }
}

/// The page's agent, given its orders directly.
struct Page {
    ui: Ui,
    client: reqwest::Client,
    wanted: Vec<Range<u64>>,
}

struct Hit {
    /// Which of the wanted events it touches.
    events: Vec<usize>,
    /// What its card shows.
    picture: Value,
}

impl Page {
    async fn search(agent: &Agent, footage: &Footage, case: &Case, features: &str, subject: &Value) -> Self {
        let ui = Ui::start(agent, &[&footage.server.connect.reveal(), "--features", features]).await;
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let page = Self { ui, client, wanted: case.wanted_in(footage) };
        let ask = json!({ "subject": subject, "is_ranking": false, "trust": "", "cameras": [], "from": "", "to": "", "region": "" });
        page.order(json!({ "order": "search", "ask": ask, "budget": "500kB" })).await;
        while page.order(json!({ "order": "status" })).await["is_going"] == true {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        page
    }

    async fn order(&self, order: Value) -> Value {
        let (origin, token) = self.ui.origin_and_token();
        let asking = self.client.post(format!("{origin}/orders")).bearer_auth(token).json(&order);
        let mut answer: Value = asking.send().await.unwrap().json().await.unwrap();
        assert!(answer["error"].is_null(), "{answer}");
        answer["done"].take()
    }

    /// A no to the first false hit until none is left. It saves the lesson, and returns how many that took.
    async fn teach(&self, gives_a_yes: bool) -> usize {
        let judge_first = async |verdict: bool| {
            let hit = self.hits().await.into_iter().find(|hit| hit.events.is_empty() != verdict)?;
            let order = json!({ "order": "judge", "inquiry": 1, "picture": hit.picture, "verdict": verdict, "passed": [] });
            Some(self.order(order).await)
        };
        if gives_a_yes {
            judge_first(true).await;
        }
        let mut noes = 0;
        while judge_first(false).await.is_some() {
            noes += 1;
        }
        self.order(json!({ "order": "save", "name": "taught", "replace": true })).await;
        noes
    }

    async fn hits(&self) -> Vec<Hit> {
        let lane = &self.order(json!({ "order": "exhibit" })).await["lanes"][0];
        let hit = |card: &Value| {
            let during: Range<u64> = serde_json::from_value(card["during"].clone()).unwrap();
            let touches =
                |at: &usize| self.wanted[*at].start < during.end && during.start < self.wanted[*at].end;
            let events: Vec<_> = (0..self.wanted.len()).filter(touches).collect();
            let shown = &lane["frames"][card["frame"].as_u64().unwrap() as usize];
            assert_ne!(shown["verdict"], false, "a hit stands on a no: {card}");
            Hit { events, picture: shown["picture"].clone() }
        };
        lane["hits"].as_array().unwrap().iter().map(hit).collect()
    }

    /// Missed events, and false hits.
    async fn errors(&self) -> (usize, usize) {
        let hits = self.hits().await;
        let missed = (0..self.wanted.len()).filter(|at| hits.iter().all(|hit| !hit.events.contains(at)));
        (missed.count(), hits.iter().filter(|hit| hit.events.is_empty()).count())
    }
}
