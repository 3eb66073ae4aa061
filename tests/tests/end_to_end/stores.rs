//! A store that is shared, locked, damaged or out of room.

use std::time::Duration;

use framesift_tests::programs::{Agent, Outcome, sqlite, wrapped};
use serde_json::Value;

use crate::{YARD, ball_search, tracked_ball_search};

fn search() -> Vec<String> {
    ball_search(&YARD.argument("video"), "--budget 40frames --format json")
}

#[track_caller]
fn assert_right(outcome: &Outcome) -> Value {
    assert!(
        outcome.code == 0 && outcome.json()["videos"][0]["ranges"].as_array().unwrap().len() == 3,
        "{outcome:?}"
    );
    outcome.json()
}

#[tokio::test]
async fn agents_that_start_together_on_one_new_store_each_get_their_answer_and_their_budget() {
    let agent = Agent::default();
    let tracked = tracked_ball_search(&YARD.argument("video"), "--budget 40frames --format json");
    let running = [search(), search(), tracked.clone(), tracked]
        .map(|arguments| agent.command(arguments).spawn().unwrap());
    for searching in running {
        assert_eq!(assert_right(&Outcome::of(searching).await)["spent"]["earlier_bytes"], 0);
    }
}

#[tokio::test]
async fn a_locked_store_is_waited_for_and_then_named() {
    let agent = Agent::default();
    assert_right(&agent.run(search()).await);
    let mut holder = sqlite(&agent.home.path().join("store.sqlite")).await;
    sqlx::query("BEGIN IMMEDIATE").execute(&mut holder).await.unwrap();
    let early = agent.command(search()).spawn().unwrap();
    tokio::time::sleep(Duration::from_secs(10)).await;
    let late = agent.command(search()).spawn().unwrap();
    Outcome::of(early).await.assert_error("store.sqlite: another program has kept it locked");
    sqlx::query("COMMIT").execute(&mut holder).await.unwrap();
    assert_right(&Outcome::of(late).await);
}

/// The store has 160 MB more, and then a search must cut it to 1 MB. Returns the sizes at which another could write.
async fn sizes_while_trimmed(agent: &Agent) -> Vec<u64> {
    let path = agent.home.path().join("store.sqlite");
    let mut other = sqlite(&path).await;
    let filling = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
                   INSERT INTO frames (version, look, instant, jpeg) SELECT 'old', '', i, zeroblob(16000) FROM n";
    sqlx::query(filling).execute(&mut other).await.unwrap();
    let mut running = agent.command(search()).env("FRAMESIFT_STORE_LIMIT", "1MB").spawn().unwrap();
    let mut sizes = Vec::new();
    while running.try_wait().unwrap().is_none() {
        let writing =
            "BEGIN IMMEDIATE; SELECT page_count * page_size FROM pragma_page_count, pragma_page_size; COMMIT";
        sizes.extend(sqlx::query_scalar::<_, u64>(writing).fetch_all(&mut other).await.unwrap_or_default());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert_right(&Outcome::of(running).await);
    assert!(path.metadata().unwrap().len() <= 1_000_000);
    sizes
}

#[tokio::test]
async fn a_store_shrinks_in_steps_between_which_others_can_write() {
    let is_stepwise = |sizes: Vec<u64>| sizes.iter().any(|size| (2_000_000..150_000_000).contains(size));
    let agent = Agent::default();
    assert_right(&agent.run(search()).await);
    assert!(is_stepwise(sizes_while_trimmed(&agent).await));

    let mut store = sqlite(&agent.home.path().join("store.sqlite")).await;
    sqlx::raw_sql("PRAGMA auto_vacuum = NONE; VACUUM").execute(&mut store).await.unwrap();
    assert!(!is_stepwise(sizes_while_trimmed(&agent).await));
    assert!(is_stepwise(sizes_while_trimmed(&agent).await));
}

#[tokio::test]
async fn damage_anywhere_in_the_store_gives_the_right_answer_or_names_the_file() {
    let agent = Agent::default();
    assert_right(&agent.run(search()).await);
    let path = agent.home.path().join("store.sqlite");
    let mut store = sqlite(&path).await;
    let rot = "UPDATE embeddings SET vector = randomblob(length(vector)) WHERE frame % 2 = 0;
               UPDATE frames SET jpeg = randomblob(length(jpeg)) WHERE id % 8 = 0; PRAGMA wal_checkpoint(TRUNCATE)";
    sqlx::raw_sql(rot).execute(&mut store).await.unwrap();
    sqlx::Connection::close(store).await.unwrap();
    let whole = std::fs::read(&path).unwrap();
    assert_eq!(assert_right(&agent.run(search()).await)["spent"]["reused_frames"], 35);

    let mut errors = 0;
    for start in (0..whole.len()).step_by(whole.len() / 5) {
        let (agent, mut damaged) = (Agent::default(), whole.clone());
        damaged[start..].iter_mut().take(9000).for_each(|byte| *byte = !*byte);
        std::fs::write(agent.home.path().join("store.sqlite"), damaged).unwrap();
        match agent.run(search()).await {
            outcome if outcome.code == 0 => drop(assert_right(&outcome)),
            outcome => {
                outcome.assert_error("store.sqlite: it is damaged");
                errors += 1;
            }
        }
    }
    assert!(errors > 0);
}

#[tokio::test]
async fn a_full_disk_is_named_and_the_search_resumes_once_there_is_room() {
    let agent = Agent::default();
    // No file may grow past 400 kB, and a write that would gets an error instead of a signal.
    let mut cramped = wrapped(&["sh", "-c", "trap '' XFSZ; ulimit -f 800; exec \"$@\"", "sh"], "framesift");
    let running = cramped.args(search()).env("FRAMESIFT_HOME", agent.home.path()).spawn().unwrap();
    Outcome::of(running).await.assert_error("store.sqlite: the disk is full");
    let spent = assert_right(&agent.run(search()).await)["spent"].clone();
    assert!(spent["frames"] == 40 && spent["reused_frames"].as_u64() > Some(0), "{spent}");
}
