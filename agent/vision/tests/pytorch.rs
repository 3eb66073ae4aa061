//! Both networks against PyTorch's embeddings, which `make_reference.py` wrote, and a GPU against the CPU.

use std::collections::BTreeMap;

use framesift_tests::skip;
use framesift_vision::{
    Backend, DeviceChoice, Embedding, ImageNetwork, ModelFile, Network, Picture, Vision, VisionError,
    Weights, embed_phrases,
};
use image::RgbImage;

#[derive(serde::Deserialize)]
struct Reference {
    resnet18: Vec<Vec<f32>>,
    siglip: Vec<Vec<f32>>,
    siglip_small: Vec<f32>,
    phrases: BTreeMap<String, Vec<f32>>,
}

fn reference() -> Reference {
    serde_json::from_str(include_str!("pytorch.json")).unwrap()
}

fn drawn(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        let disc = x.abs_diff(width / 3).pow(2) + y.abs_diff(height / 2).pow(2) < (height / 4).pow(2);
        [x * 255 / width, if disc { 230 } else { y * 200 / height }, (x / 28 + y / 20) % 2 * 160]
            .map(|level| level as u8)
            .into()
    })
}

fn pictures() -> [Picture; 2] {
    [drawn(224, 224), drawn(640, 360)].map(Picture::new)
}

async fn published(file: ModelFile) -> Weights {
    Weights::map(&file.fetch().await.unwrap()).unwrap()
}

fn assert_close(ours: &Embedding, theirs: Vec<f32>, least: f64) {
    let cosine = ours.dot(&Embedding(theirs));
    println!("cosine {cosine:.7}");
    assert!(cosine >= least, "cosine {cosine}");
}

/// Asks for the pictures together and then alone, so that a batch is held to the same figures.
async fn check_images(network: Network, backend: Backend, expected: Vec<Vec<f32>>, least: f64) {
    let weights = published(network.weights()).await;
    let vision = Vision::start(move || ImageNetwork::load(network, &weights, backend));
    let [first, second] = pictures();
    let (one, other) = tokio::join!(vision.features(first.clone()), vision.features(second));
    let alone = vision.features(first).await;
    for (ours, theirs) in [one, other, alone].into_iter().zip(expected.iter().cycle()) {
        assert_close(&ours.unwrap().embedding(), theirs.clone(), least);
    }
}

async fn check_every_backend(network: Network, expected: Vec<Vec<f32>>) {
    for backend in Backend::CPU.alternatives() {
        let least = if backend == Backend::CPU { 0.9999 } else { Backend::LEAST_COSINE };
        check_images(network, backend, expected.clone(), least).await;
    }
}

#[tokio::test]
async fn resnet_matches_pytorch() {
    check_every_backend(Network::Resnet18, reference().resnet18).await;
}

#[tokio::test]
async fn siglip_images_match_pytorch_at_both_sizes() {
    if !skip::without_siglip() {
        check_every_backend(Network::Siglip, reference().siglip).await;
        let network =
            ImageNetwork::load(Network::Siglip, &published(ModelFile::SIGLIP_WEIGHTS).await, Backend::CPU)
                .unwrap();
        let small = Picture::sized(
            drawn(Picture::SMALL_SIDE, Picture::SMALL_SIDE),
            Picture::SMALL_SIDE,
            Picture::SMALL_SIDE,
        );
        assert_close(&network.features(&[small]).unwrap()[0].embedding(), reference().siglip_small, 0.9999);
    }
}

#[tokio::test]
async fn siglip_phrases_match_pytorch_in_any_letter_case() {
    if skip::without_siglip() {
        return;
    }
    let tokenizer = ModelFile::SIGLIP_TOKENIZER.fetch().await.unwrap();
    let (weights, theirs) = (published(ModelFile::SIGLIP_WEIGHTS).await, reference().phrases);
    let embed = |phrases: &[String]| embed_phrases(phrases, &weights, &tokenizer);
    let phrases = theirs.keys().map(|phrase| phrase.replace("foto", "FOTO")).chain(theirs.keys().cloned());
    for (ours, theirs) in embed(&Vec::from_iter(phrases)).unwrap().iter().zip(theirs.values().cycle()) {
        assert_close(ours, theirs.clone(), 0.999);
    }
    assert!(matches!(embed(&["car ".repeat(70)]), Err(VisionError::PhraseTooLong(_))));
}

#[test]
fn a_gpu_agrees_with_the_cpu_on_seeded_weights() {
    let gpu = Backend::choose(DeviceChoice::Cuda);
    for network in [Network::Resnet18, Network::Siglip] {
        let embed = |backend| {
            let features = ImageNetwork::load(network, &Weights::seeded(7), backend)
                .unwrap()
                .features(&pictures())
                .unwrap();
            features.iter().map(|features| features.embedding()).collect::<Vec<_>>()
        };
        let on_cpu = embed(Backend::CPU);
        assert!(
            on_cpu[0].dot(&on_cpu[1]) < 0.999,
            "{network} cannot tell the pictures apart, so agreement would mean nothing"
        );
        match &gpu {
            Ok(gpu) => {
                embed(*gpu).iter().zip(on_cpu).for_each(|(ours, cpu)| assert_close(ours, cpu.0, 0.999))
            }
            Err(reason) => skip::no_gpu(reason),
        }
    }
}
