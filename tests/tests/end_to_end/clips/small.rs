//! What re-encoding must keep.

use framesift_tests::footage::ffmpeg;
use framesift_tests::programs::Server;

use super::Fetched;

#[tokio::test]
async fn colours_are_kept_whatever_the_sources_matrix_and_range() {
    let folder = tempfile::tempdir().unwrap();
    let kinds = [
        ("bt709", "tv", "yuv420p"),
        ("bt709", "pc", "yuv444p"),
        ("smpte170m", "pc", "yuv422p"),
        ("bt709", "tv", "yuv420p10le"),
    ];
    for (at, (matrix, range, format)) in kinds.into_iter().enumerate() {
        let picture = format!(
            "color=0xd04020:s=64x48:d=0.2,format=rgb24,scale=out_color_matrix={matrix}:out_range={range},format={format}"
        );
        ffmpeg(
            folder.path(),
            &format!("-f lavfi -i {picture} -colorspace {matrix} -color_range {range} -qp 0 {at}.mp4"),
        );
    }
    let server = Server::start(folder.path(), &["--track", "off"]).await;
    for (at, kind) in kinds.iter().enumerate() {
        let clip = Fetched::from(&server, &format!("{at}.mp4"), "from=0&to=1&small=true").await;
        let decoding = "-frames:v 1 -sws_flags accurate_rnd+full_chroma_int -pix_fmt rgb24 -f rawvideo -";
        let shown = ffmpeg(folder.path(), &format!("-i {} {decoding}", clip.file.path().display()));
        let is_alike = shown.iter().zip([0xd0, 0x40, 0x20]).all(|(shown, meant)| shown.abs_diff(meant) <= 4);
        assert!(is_alike, "{kind:?}: {:?}", &shown[..3]);
    }
}

#[tokio::test]
async fn one_core_makes_the_same_bytes_as_many() {
    let folder = tempfile::tempdir().unwrap();
    // The noise holds it at its ceiling, and its sound runs through a pause longer than the muxer waits.
    let pictures = "testsrc2=s=320x180:d=4,noise=alls=60:allf=t,setpts=PTS+gte(T\\,2)*12/TB";
    ffmpeg(
        folder.path(),
        &format!(
            "-f lavfi -i {pictures} -f lavfi -i sine=r=8000:d=16 -fps_mode passthrough -preset ultrafast a.mp4"
        ),
    );
    let mut sums = Vec::new();
    for is_pinned in [false, true] {
        let server = Server::start(folder.path(), &["--track", "off"]).await;
        if is_pinned {
            // SAFETY: it takes nothing.
            let (core, id) =
                (unsafe { libc::sched_getcpu() }.to_string(), server.process.id().unwrap().to_string());
            let pinning = std::process::Command::new("taskset").args(["-apc", &core, &id]).output();
            assert!(pinning.unwrap().status.success());
        }
        sums.push(Fetched::from(&server, "a.mp4", "from=0&to=16&small=true").await.quote["sha256"].clone());
    }
    assert_eq!(sums[0], sums[1]);
}
