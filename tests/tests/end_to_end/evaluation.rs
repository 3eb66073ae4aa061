//! eval on traces.

use framesift_tests::programs::Agent;
use framesift_tests::skip;

/// The figures are those of an independent implementation in Python.
#[tokio::test]
async fn the_baselines_reproduce_their_reference_figures() {
    let Some(traces) = skip::shared_data("traces") else { return };
    for (trace, expected) in [
        ("kitti-car", [5.43, 9.91, 8.17]),
        ("kitti-pedestrian", [3.66, 5.12, 4.47]),
        ("imagenet-vid-paper", [4.24, 4.36, 3.70]),
    ] {
        let [test, fit] =
            ["test", "fit"].map(|half| traces.join(format!("{trace}.{half}.csv.gz")).display().to_string());
        let options = [
            "eval",
            "--trace",
            &test,
            "--fit",
            &fit,
            "--policy",
            "uniform,bisect",
            "--budgets",
            "2%",
            "--format",
            "json",
        ];
        let evaluation = Agent::default().run(options).await.json();
        let errors = [
            &evaluation["full"],
            &evaluation["curves"][0]["points"][0],
            &evaluation["curves"][1]["points"][0],
        ];
        assert_eq!(
            errors.map(|point| (point["error"].as_f64().unwrap() * 1e4).round() / 100.0),
            expected,
            "{trace}"
        );
    }
}

#[tokio::test]
async fn a_point_depends_on_neither_the_other_budgets_nor_how_the_trace_was_saved() {
    let agent = Agent::default();
    let rows = || (0..900_u32).map(|frame| (frame, frame / 70 % 3 == 1, f64::from(frame * 37 % 23) / 16.0));
    let plain = rows()
        .map(|(frame, label, noise)| format!("v,{frame},{},{}\n", u8::from(label), noise + f64::from(label)));
    let saved = rows().rev().map(|(frame, label, noise)| {
        format!("{};{label};{frame};v;\r\n", (noise + f64::from(label)).to_string().replace('.', ","))
    });
    let files = [
        ("plain.csv", "video,frame,label,score\n".to_owned() + &plain.collect::<String>()),
        ("saved.csv", "sep=;\r\nScore;Label;Frame;Video;\r\n".to_owned() + &saved.collect::<String>()),
        ("holed.csv", "video,frame,label,score\nv,0,0,1\nv,2,1,2\n".to_owned()),
        ("slip.csv", "video,frame,label,score\nV,0,0,1\nv,1,1,2\nv,2,0,1\n".to_owned()),
        ("empty.csv", "video,frame,label,score\nv,0,0,1\nv,1,0,2\n".to_owned()),
    ];
    files.iter().for_each(|(name, text)| std::fs::write(agent.home.path().join(name), text).unwrap());
    let eval = async |name: &str, budgets: &str| {
        let path = agent.home.path().join(name).display().to_string();
        agent.run(["eval", "--trace", &path, "--fit", &path, "--budgets", budgets, "--format", "json"]).await
    };

    let (alone, among) = (eval("plain.csv", "5%").await.json(), eval("saved.csv", "9%,1%,5%").await.json());
    for policy in 0..4 {
        assert_eq!(alone["curves"][policy]["points"][0]["frames"], 45);
        assert_eq!(alone["curves"][policy]["points"][0], among["curves"][policy]["points"][1]);
    }
    eval("holed.csv", "5%").await.assert_error("line 3: frame \"2\" follows frame 0");
    eval("slip.csv", "5%").await.assert_error("line 2: video \"V\" has one frame");
    eval("empty.csv", "5%").await.assert_error("both kinds are needed");
    eval("plain.csv", "5MB").await.assert_error("such as 0.5%");
}
