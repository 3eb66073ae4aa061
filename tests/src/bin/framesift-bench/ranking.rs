//! Rankings: how good they are for their bytes, and how quick once the frames are held.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use framesift_proto::{Millis, Shots};
use framesift_retrieval::{best, matrix};
use framesift_tests::footage::ffmpeg;
use framesift_tests::programs::{Agent, Server, sqlite};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::Value;
use sqlx::Connection;

use crate::{data, header, python, text};

const WIDTH: usize = 768;
const SHOTS_A_VIDEO: usize = 1000;
const REPEATS: usize = 9;

/// Each topic starts from a store without frames, and pays for all that it uses.
pub async fn topics(_: &Path) {
    let (library, agent) = (data("library"), Agent::default());
    let server = Server::start(&library, &["--tls"]).await;
    let download: u64 = library.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    header(&[
        "topics",
        "count",
        "mean AP",
        "speech alone",
        "detectors alone",
        "examples alone",
        "mean bytes",
        "most bytes",
    ]);
    for file in ["library.csv", "library.held-out.csv"] {
        let labels = topics_file(file);
        let rows = csv::Reader::from_path(&labels).unwrap().into_records().flatten();
        let kinds: BTreeMap<_, _> = rows.map(|row| (row[1].to_owned(), row[4].to_owned())).collect();
        let mut measured = Vec::new();
        for (topic, kind) in &kinds {
            let options = ["--rank", "--labels", text(&labels), "--concept", topic, "--format", "json"];
            let eval = async |more: &[&str]| {
                agent.run([&["eval", &server.connect.reveal()], &options[..], more].concat()).await.json()["topics"][0].take()
            };
            let mut figures = eval(&[]).await;
            if figures["channels"]["examples"].is_null() {
                figures["channels"] = eval(&["--trust", "examples"]).await["channels"].take();
            }
            eprintln!("{figures}");
            measured.push((kind.as_str(), figures));
            let mut store = sqlite(&agent.home.path().join("store.sqlite")).await;
            sqlx::raw_sql("DELETE FROM frames; DELETE FROM shots").execute(&mut store).await.unwrap();
        }
        for kind in ["all", "name", "concept", "description"] {
            let own: Vec<_> =
                measured.iter().filter(|it| [it.0, "all"].contains(&kind)).map(|it| &it.1).collect();
            let figures =
                |at: &'static str| own.iter().map(move |topic| topic.pointer(at).unwrap().as_f64().unwrap());
            let mean = |at| figures(at).sum::<f64>() / own.len() as f64;
            let precisions = ["/ap", "/channels/speech", "/channels/detectors", "/channels/examples"]
                .map(|at| format!("{:.3}", mean(at)));
            let bytes = [mean("/spent/bytes"), figures("/spent/bytes").fold(0.0, f64::max)];
            let bytes =
                bytes.map(|bytes| format!("{:.0} kB ({:.1}%)", bytes / 1e3, 100.0 * bytes / download as f64));
            println!(
                "| {file}, {kind} | {} | {} | {} |",
                own.len(),
                precisions.join(" | "),
                bytes.join(" | ")
            );
        }
    }
    cuts(&server).await;
}

/// Where one shot ends and the next begins, in the clips that are edited.
async fn cuts(server: &Server) {
    let rows = csv::Reader::from_path(topics_file("cuts.csv")).unwrap().into_records().flatten();
    let labelled: Vec<(String, f64)> = rows.map(|row| (row[0].to_owned(), row[1].parse().unwrap())).collect();
    let mut found = Vec::new();
    for name in BTreeSet::from_iter(labelled.iter().map(|(name, _)| name)) {
        let Shots { shots, .. } =
            serde_json::from_value(server.json(&(server.path_of(name).await + "/shots")).await).unwrap();
        found.extend(shots[1..].iter().map(|shot| (name.clone(), shot.start.seconds().0)));
    }
    let matched = |these: &[(String, f64)], those: &[(String, f64)]| {
        these
            .iter()
            .filter(|one| those.iter().any(|other| one.0 == other.0 && (one.1 - other.1).abs() <= 0.5))
            .count()
    };
    let (hits, wrong) = (matched(&labelled, &found), found.len() - matched(&found, &labelled));
    println!("\n{hits} of {} cuts were found to half a second, with {wrong} false ones.", labelled.len());
}

fn topics_file(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("topics").join(name)
}

/// Random embeddings, put in a real store as if they had been bought from a real server.
pub async fn stored_shots(work: &Path) {
    header(&["stored shots", "what is timed", "framesift, ms", "NumPy, ms", "of NumPy's best 1,000"]);
    for count in [10_000, 100_000] {
        let (folder, agent, matrix_file) =
            (tempfile::tempdir().unwrap(), Agent::default(), work.join("embeddings.f32"));
        for video in 0..count / SHOTS_A_VIDEO {
            // Another colour makes it other footage.
            let input =
                format!("-f lavfi -i color=0x{:02x}{:02x}80:s=64x48:r=1", video % 10 * 25, video / 10 * 25);
            ffmpeg(
                folder.path(),
                &format!("{input} -frames:v {SHOTS_A_VIDEO} -qp 0 -preset ultrafast {video}.mp4"),
            );
        }
        let server = Server::start(folder.path(), &["--track", "off"]).await;
        let rank = async |options: &[&str]| {
            let started = Instant::now();
            let outcome =
                agent.run([&["rank", &server.connect.reveal(), "--format", "json"], options].concat()).await;
            (started.elapsed().as_secs_f64(), outcome.json())
        };
        let topic = ["--for", "a quiet afternoon"];
        rank(&[&topic[..], &["--budget", "1frames"]].concat()).await;
        let packed = fill(&agent, &server, count, &matrix_file).await;
        let (first, _) = rank(&topic).await;

        let numpy = async |repeats: usize| {
            let (started, mut script) = (Instant::now(), python("peers/top_k.py"));
            let output = script
                .arg(&matrix_file)
                .args([WIDTH, 0, repeats].map(|it| it.to_string()))
                .output()
                .await
                .unwrap();
            (started.elapsed().as_secs_f64(), serde_json::from_slice::<Value>(&output.stdout).unwrap())
        };
        let mut times: [Vec<f64>; 4] = Default::default();
        let example = packed[..2 * WIDTH].as_chunks().0.iter().map(|it| f32::from(i16::from_le_bytes(*it)));
        let (mut ours, example) = (Value::Null, example.collect::<Vec<_>>());
        for _ in 0..REPEATS {
            let started = Instant::now();
            std::hint::black_box(best(
                matrix::Direction::new(&example).products(&packed).into_iter().enumerate(),
            ));
            times[0].push(started.elapsed().as_secs_f64());
        }
        for _ in 0..REPEATS {
            let seconds;
            (seconds, ours) = rank(&["--like", "0.mp4@0"]).await;
            let all = [seconds, rank(&topic).await.0, numpy(1).await.0];
            times[1..].iter_mut().zip(all).for_each(|(times, seconds)| times.push(seconds));
        }
        assert_eq!((&ours["all_shots"], &ours["spent"]["frames"]), (&count.into(), &0.into()));
        let theirs = numpy(REPEATS).await.1;
        let wanted: HashSet<u64> = serde_json::from_value(theirs["best"].clone()).unwrap();
        let row = |shot: &Value| {
            let video: u64 = shot["video"].as_str().unwrap().trim_end_matches(".mp4").parse().unwrap();
            video * SHOTS_A_VIDEO as u64 + shot["first_frame"].as_u64().unwrap()
        };
        let same =
            ours["shots"].as_array().unwrap().iter().filter(|shot| wanted.contains(&row(shot))).count();
        let [in_memory, by_example, by_topic, script] = times.map(median_ms);
        let their_product = median_ms(serde_json::from_value(theirs["seconds"].clone()).unwrap());
        println!("| {count} | product and top-k, in memory | {in_memory:.1} | {their_product:.1} | |");
        println!("| {count} | the whole command, `--like` | {by_example:.0} | {script:.0} | {same} |");
        println!("| {count} | the whole command, `--for` | {by_topic:.0} | {script:.0} | |");
        println!("| {count} | the first, which makes the sheets | {:.0} | | |", first * 1e3);
        std::fs::remove_file(matrix_file).unwrap();
    }
}

fn median_ms(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2] * 1e3
}

/// Makes each frame a shot, with a copy of the store's one picture and an embedding of its own. Returns those, packed.
async fn fill(agent: &Agent, server: &Server, count: usize, matrix_file: &Path) -> Vec<u8> {
    let mut store = sqlite(&agent.home.path().join("store.sqlite")).await;
    let query =
        sqlx::query_as("SELECT look, detail, jpeg, weights FROM frames JOIN embeddings ON frame = id");
    let (look, detail, jpeg, weights): (String, i64, Vec<u8>, String) =
        query.fetch_one(&mut store).await.unwrap();
    let mut store = store.begin().await.unwrap();
    sqlx::raw_sql("DELETE FROM frames; DELETE FROM shots").execute(&mut *store).await.unwrap();
    let seconds = (0..SHOTS_A_VIDEO as i64).map(|at| Millis(at * 1000)..Millis((at + 1) * 1000));
    let shots = postcard::to_stdvec(&Shots { shots: seconds.collect(), ..Shots::default() }).unwrap();
    let (mut random, mut packed, mut file) =
        (StdRng::seed_from_u64(8), Vec::new(), std::fs::File::create(matrix_file).unwrap());
    for video in 0..count / SHOTS_A_VIDEO {
        let version = server.video(&format!("{video}.mp4")).await["version"].as_str().unwrap().to_owned();
        let query = sqlx::query("INSERT INTO shots VALUES ($1, $2, $3)").bind(&version);
        query.bind(&shots).bind(crc32fast::hash(&shots)).execute(&mut *store).await.unwrap();
        for frame in 0..SHOTS_A_VIDEO as i64 {
            let mut vector: Vec<f32> = (0..WIDTH).map(|_| random.random_range(-1.0..1.0)).collect();
            let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
            vector.iter_mut().for_each(|value| *value /= length);
            let blob: Vec<u8> = vector.iter().flat_map(|value| value.to_le_bytes()).collect();
            file.write_all(&blob).unwrap();
            packed.extend(matrix::packed(&vector));
            let query = sqlx::query(
                "INSERT INTO frames (version, look, instant, jpeg, detail) VALUES ($1, $2, $3, $4, $5);
                 INSERT INTO embeddings (frame, weights, vector) VALUES (last_insert_rowid(), $6, $7)",
            );
            let query = query.bind(&version).bind(&look).bind(frame).bind(&jpeg).bind(detail).bind(&weights);
            query.bind(blob).execute(&mut *store).await.unwrap();
        }
    }
    store.commit().await.unwrap();
    packed
}
