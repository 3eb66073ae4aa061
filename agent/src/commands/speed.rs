//! Checks and times every way in which this machine can score a frame, from JPEG bytes to an embedding.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::ensure;
use bytes::Bytes;
use framesift_vision::{
    Backend, Descriptor, DeviceChoice, Embedding, FeatureKind, ImageNetwork, Network, Picture, Vision,
    VisionError, Weights,
};
use futures_util::{StreamExt, TryStreamExt, future, stream};
use image::RgbImage;
use image::codecs::jpeg::JpegEncoder;
use serde::Serialize;

use super::{Exit, Format};
use crate::report;
use crate::scorer::{SCORED_AT_ONCE, decoded};

const PICTURES: u32 = 5;
const WARM_UP: Duration = Duration::from_secs(1);
const TIMING: Duration = Duration::from_secs(2);
/// Enough to keep a CPU's workers busy, and soon over.
const AT_ONCE_ON_A_CPU: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(default_values = ["resnet18", "siglip"])]
    networks: Vec<FeatureKind>,
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
    /// Use random weights, and download nothing
    #[arg(long)]
    seeded: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum Subject {
    Network(Network),
    /// At the dense points.
    Sift(Descriptor),
}

impl Subject {
    fn all_of(kind: FeatureKind) -> Vec<Self> {
        // The other colour descriptors have three channels too.
        let descriptors = [Descriptor::Sift, Descriptor::Opponent].map(Self::Sift);
        kind.network().map_or(descriptors.into(), |network| vec![Self::Network(network)])
    }

    async fn start(self, backend: Backend, seeded: bool) -> Result<Vision, VisionError> {
        match self {
            Self::Network(network) => {
                let weights = if seeded {
                    Weights::seeded(7)
                } else {
                    Weights::map(&network.weights().fetch().await?)?
                };
                Ok(Vision::start(move || ImageNetwork::load(network, &weights, backend)))
            }
            Self::Sift(descriptor) => {
                Ok(Vision::start(move || Ok(ImageNetwork::dense_descriptors(descriptor, backend))))
            }
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network(network) => network.fmt(f),
            Self::Sift(descriptor) => write!(f, "dense {descriptor}"),
        }
    }
}

#[derive(Serialize)]
struct Row {
    network: Subject,
    backend: String,
    /// The least, against fp32 on the CPU.
    cosine: f64,

    one_frame_ms: f64,
    frames_per_s: f64,
}

pub async fn run(Arguments { networks, device, seeded, format }: Arguments) -> anyhow::Result<Exit> {
    let (backends, jpegs) =
        (Backend::choose(device)?.alternatives(), (0..PICTURES).map(jpeg).collect::<Result<Vec<_>, _>>()?);
    let (mut rows, mut faults) = (Vec::new(), Vec::new());
    for network in networks.into_iter().flat_map(Subject::all_of) {
        let is_sift = matches!(network, Subject::Sift(_));
        let start = |backend| network.start(backend, seeded);
        let pictures = future::try_join_all(jpegs.iter().cloned().map(decoded)).await?;
        let small =
            Picture::framed(&pictures[0], 2, 3, if is_sift { Picture::SIDE } else { Picture::SMALL_SIDE });
        let pictures: Vec<_> = pictures.into_iter().map(Picture::new).chain([small]).collect();
        let embed_all = async |vision: &Vision, count: usize| {
            future::try_join_all(pictures.iter().cycle().take(count).map(|it| vision.embedding(it.clone())))
                .await
        };
        let expected = embed_all(&start(Backend::CPU).await?, pictures.len()).await?;
        let measure = async |backend: Backend| {
            let (vision, at_once) =
                (start(backend).await?, if backend.is_gpu() { SCORED_AT_ONCE } else { AT_ONCE_ON_A_CPU });
            // Every size of batch, which also makes its graph before the clock starts.
            let mut cosine = 1.0_f64;
            for count in (0..=at_once.ilog2()).map(|power| (1 << power) + 1) {
                let ours = embed_all(&vision, count).await?;
                cosine = ours
                    .iter()
                    .zip(expected.iter().cycle())
                    .map(|(ours, theirs)| ours.dot(theirs))
                    .fold(cosine, f64::min);
            }
            let ([one_frame, _], [_, between]) =
                (timed(&vision, &jpegs, 1).await?, timed(&vision, &jpegs, at_once).await?);
            anyhow::Ok(Row {
                network,
                backend: backend.to_string(),
                cosine,
                one_frame_ms: 1e3 * one_frame,
                frames_per_s: between.recip(),
            })
        };
        // SIFT runs in one way on each device.
        for &backend in if is_sift { &backends[..1] } else { &backends } {
            let backend = if is_sift { backend.in_fp32() } else { backend };
            match measure(backend).await {
                Ok(row) => {
                    faults.extend(
                        (row.cosine < Backend::LEAST_COSINE)
                            .then(|| format!("{network} on {backend} is too far from fp32")),
                    );
                    rows.push(row);
                }
                Err(error) => faults.push(format!("{network} on {backend}: {error}")),
            }
        }
    }
    let cells = |row: &Row| {
        let Row { network, backend, cosine, one_frame_ms, frames_per_s, .. } = row;
        [
            network.to_string(),
            backend.clone(),
            format!("{cosine:.5}"),
            format!("{one_frame_ms:.2}"),
            format!("{frames_per_s:.0}"),
        ]
    };
    report::print(&match format {
        Format::Table => {
            report::grid(
                ["network", "on", "cosine to fp32", "one frame, ms", "frames a second"],
                rows.iter().map(cells),
            ) + "\n"
        }
        Format::Json => report::json(&rows)?,
    })?;
    ensure!(faults.is_empty(), "{}", faults.join("; "));
    Ok(Exit::Success)
}

async fn embed(vision: Vision, jpeg: Bytes) -> anyhow::Result<Embedding> {
    Ok(vision.embedding(Picture::new(decoded(jpeg).await?)).await?)
}

/// The median and the mean seconds from one answer to the next, with so many under way.
async fn timed(vision: &Vision, jpegs: &[Bytes], at_once: usize) -> anyhow::Result<[f64; 2]> {
    let (started, mut answered) = (Instant::now(), Vec::new());
    let asked = stream::iter(jpegs.iter().cycle())
        .take_while(|_| future::ready(started.elapsed() < WARM_UP + TIMING));
    let mut answers = asked.map(|jpeg| embed(vision.clone(), jpeg.clone())).buffer_unordered(at_once);
    while answers.try_next().await?.is_some() {
        answered.extend(Some(started.elapsed()).filter(|at| *at > WARM_UP));
    }
    let mut steps: Vec<f64> = answered.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
    ensure!(!steps.is_empty(), "a frame takes too long to time");
    steps.sort_by(f64::total_cmp);
    Ok([steps[steps.len() / 2], steps.iter().sum::<f64>() / steps.len() as f64])
}

/// Discs and stripes, about as large as a standard look.
fn jpeg(variant: u32) -> image::ImageResult<Bytes> {
    let picture = RgbImage::from_fn(Picture::SIDE, Picture::SIDE, |x, y| {
        let disc = x.abs_diff(40 + 30 * variant).pow(2) + y.abs_diff(112).pow(2) < 2500;
        [x, if disc { 230 } else { y }, (x / (20 + 9 * variant) + y / 40) % 2 * 160]
            .map(|level| level as u8)
            .into()
    });
    let mut jpeg = Vec::new();
    picture.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 70)).map(|()| jpeg.into())
}
