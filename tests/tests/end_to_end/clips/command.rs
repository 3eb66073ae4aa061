//! `framesift clip`, as a user meets it.

use framesift_tests::footage::ffmpeg;
use framesift_tests::playback;
use framesift_tests::programs::{Agent, Outcome};

use super::encode;

#[tokio::test]
async fn it_pads_quotes_and_replaces_nothing_unasked() {
    let (folder, work, agent) =
        (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap(), Agent::default());
    encode(folder.path(), &["-g 25 -sc_threshold 0 -bf 0 -crf 10 yard.mp4".to_owned()]);
    ffmpeg(folder.path(), "-f lavfi -i color=s=32x32:r=1/60:d=9000 slow.mp4");
    let run = async |options: &str| {
        let mut command = agent.command(["clip", folder.path().to_str().unwrap()]);
        Outcome::of(command.args(options.split(' ')).current_dir(&work).spawn().unwrap()).await
    };
    let out = work.path().join("-a:b.mp4");

    let quotes = run("yard --from 3 --to 0:03.4 --quote --format json").await.json();
    let [original, small] = ["original", "small"].map(|version| quotes[version]["bytes"].as_u64().unwrap());
    assert!(small < original / 2 && Some(small) <= quotes["original"]["other_bytes"].as_u64(), "{quotes}");
    let written = run("yard --from 3 --to 3.4 --out=-a:b.mp4").await;
    assert!(
        written.stdout.starts_with("Wrote -a:b.mp4") && written.stderr.contains("with --small"),
        "{written:?}"
    );
    assert_eq!((playback::numbers(&out), out.metadata().unwrap().len()), (Vec::from_iter(25..135), original));

    for (options, cause) in [
        ("yard --from 3 --to 4 --out=-a:b.mp4", "--force replaces it"),
        ("yard --from 3 --to 4 --out nowhere/a.mp4", "cannot write in nowhere"),
        ("yard --from 4 --to 3 --out a.mp4", "--from is after --to"),
        ("yard --from 7 --to 8 --out a.mp4", "which runs from 0:00"),
        ("yard --from 3 --to 4 --out a.mp4 --budget 9frames", "in bytes"),
        ("lawn --from 3 --to 4 --out a.mp4", "is none of the videos"),
        ("* --from 3 --to 4 --out a.mp4", "names 2 videos"),
        ("slow --from 0 --to 2:20:00 --out a.mp4", "a clip may have 120"),
    ] {
        run(options).await.assert_error(cause);
    }
    assert_eq!(work.path().read_dir().unwrap().count(), 1);
    assert_eq!(run("yard --from 3 --to 3 --pad 0 --small --force --out=-a:b.mp4").await.code, 0);
    assert_eq!(playback::numbers(&out), [75]);
}
