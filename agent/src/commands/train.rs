use anyhow::ensure;
use clap::builder::RangedU64ValueParser;
use framesift_vision::{Assignment, Backend, Codebook, DeviceChoice, FeatureKind};

use super::{Exit, LabelArguments};
use crate::concept::Concept;
use crate::labels::Truth;
use crate::report;
use crate::scorer::Encoder;
use crate::sources::Sources;
use crate::stock::Footage;
use crate::store::Store;
use crate::survey::Survey;
use crate::teaching::Taught;
use crate::training::{Assessment, Course, Library, Trained};

/// Time grows with it, and the paper's 4,000 were for tens of thousands of shots.
const USUAL_WORDS: usize = 1000;

#[derive(clap::Args)]
#[command(mut_arg("labels", |labels| labels.required(true)))]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    labels: LabelArguments,
    /// The name to save it under, and whose rows of the labels to use
    #[arg(long, value_name = "NAME")]
    concept: String,
    /// Replace a concept of that name even if it was taught on the page
    #[arg(long)]
    force: bool,
    /// One network gets a head. Anything else, such as sift,siglip, gets an SVM on the best of those features
    #[arg(long, value_enum, value_name = "F,F", value_delimiter = ',', default_value = "resnet18")]
    features: Vec<FeatureKind>,
    /// The size of each of SIFT's codebooks, up to 4000 [default: 1000]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(2..=Codebook::MOST_WORDS as u64))]
    words: Option<usize>,
    /// How SIFT's points are counted [default: soft]
    #[arg(long, value_enum)]
    assignment: Option<Assignment>,
    /// Where features are computed
    #[arg(long, value_enum, default_value_t)]
    device: DeviceChoice,
}

pub async fn run(
    Arguments { sources, labels, concept, force, mut features, words, assignment, device }: Arguments,
) -> anyhow::Result<Exit> {
    // A trained one can be made again from its labels, but verdicts are kept nowhere else.
    let path = Concept::path(&concept)?;
    let is_taught = matches!(Taught::load(&concept), Ok(Some(_)));
    ensure!(force || !is_taught, "{concept:?} was taught on the page; give --force to replace it");
    features.sort_unstable();
    features.dedup();
    let has_sift = features.contains(&FeatureKind::Sift);
    ensure!(
        has_sift || (words, assignment) == (None, None),
        "--words and --assignment are for --features sift"
    );
    let library = Library {
        sift: has_sift.then(|| (words.unwrap_or(USUAL_WORDS), assignment.unwrap_or_default())),
        networks: features.into_iter().filter_map(FeatureKind::network).collect(),
    };
    let (backend, store) = (Backend::choose(device)?, Store::open(&crate::home::folder()?).await?);
    let footage = Footage::open(&sources, labels.budget).await?;
    let truth = Truth::read(&labels.labels.unwrap_or_default(), &concept, &labels.classes, &footage.videos)?;
    let survey = Survey::new(&footage, &store, labels.budget).await?;
    let course = Course { videos: &footage.videos, truth: &truth, survey: &survey };
    let Trained { classifier, choices, assessment } = match library.networks[..] {
        [network] if !has_sift => course.train_head(&Encoder::start(network, backend, &store).await?).await?,
        _ => course.train_svm(library, backend, &store).await?,
    };
    let Assessment { fit, usual_absence, examples: [without, with], on_other_videos, on_other_stretches } =
        assessment;
    let features = classifier.to_string();
    Concept::new(&concept, classifier, fit, usual_absence).save()?;
    footage.hang_up().await;
    store.trim().await?;

    let accuracy = |on: &str, right: [f64; 2]| {
        let [absent, present] = right.map(|share| 100.0 * share);
        let all = (absent * without as f64 + present * with as f64) / (without + with) as f64;
        format!(
            "Accuracy on {on} that it did not train on: {all:.1}% ({present:.1}% of frames with it, {absent:.1}% of those without).\n"
        )
    };
    report::print(
        &[
            format!("Trained {concept:?} on {features}, from {with} frames with it and {without} without.\n"),
            choices,
            on_other_videos.map_or("With one video, accuracy on others is unknown.\n".to_owned(), |right| {
                accuracy("videos", right)
            }),
            accuracy("stretches of these videos", on_other_stretches),
            format!("Saved as {}\n", path.display()),
        ]
        .concat(),
    )?;
    Ok(Exit::Success)
}
