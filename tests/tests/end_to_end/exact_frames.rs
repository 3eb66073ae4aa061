//! Served frames against ffmpeg's straight decode.

use framesift_tests::footage::{number_on, numbered_folder};
use framesift_tests::programs::Server;
use rand::SeedableRng;
use rand::seq::SliceRandom;

use crate::api::picture;

#[tokio::test]
async fn every_frame_is_itself_in_any_order() {
    let folder = numbered_folder();
    let server = Server::start(folder.path(), &[]).await;
    let path = server.path_of("numbered.mp4").await;
    let mut frames: Vec<u64> = (0..100).collect();
    frames.shuffle(&mut rand::rngs::StdRng::seed_from_u64(1));
    for frame in frames {
        assert_eq!(number_on(&picture(server.get(&format!("{path}/frames/{frame}"))).await), frame);
    }
}
