//! Phrases against real clips, with default settings.

use framesift_tests::labels::{self, Verdict};
use framesift_tests::programs::Agent;
use framesift_tests::skip;

/// One test and one store, since embedding the frames is most of the work.
#[tokio::test]
async fn phrases_find_what_is_there_and_nothing_else() {
    let Some(videos) = skip::shared_data("videos").filter(|_| !skip::without_siglip()) else { return };
    let agent = Agent::default();
    let search = async |video: &str, phrase: &str, budget: &str| {
        agent
            .run([
                "search",
                videos.join(video).to_str().unwrap(),
                "--for",
                phrase,
                "--budget",
                budget,
                "--format",
                "json",
            ])
            .await
    };

    for (video, concept, budget, least_f1) in [
        ("room.mp4", "person", "5%", 0.95),
        ("crossing.mp4", "car", "10%", 0.85),
        ("car-park.mp4", "car", "10%", 0.85),
    ] {
        let truth = labels::read(&videos.with_extension("labels.csv"), video, concept);
        let verdict = Verdict::of(
            &labels::found(&search(video, &format!("a {concept}"), budget).await.json(), video),
            &truth,
        );
        verdict.assert_right(least_f1);
        assert_eq!(verdict.ranges, truth.len());
    }
    for absent in ["a giraffe", "a boat", "a fire"] {
        let outcome = search("", absent, "1%").await;
        assert_eq!(outcome.code, 1, "{outcome:?}");
    }
}
