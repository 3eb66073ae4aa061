use framesift_tests::skip;
use image::RgbImage;
use tch::{Device, Kind, Tensor};

use super::codebook::k_means;
use super::extractor::{Extractor, Point};
use super::*;
use crate::{
    Backend, DeviceChoice, Distances, FeatureSet, ImageNetwork, Kernel, Network, Picture, Signature, Term,
};

const SIDE: u32 = Picture::SIDE;

/// Stripes and rings that differ in each colour.
fn drawn() -> Picture {
    Picture::new(RgbImage::from_fn(SIDE, SIDE, |x, y| {
        let stripe = |c: u32| (x * (3 + c) + y * (5 - 2 * c)) / 67 * 53;
        let ring = |c: u32| (x.abs_diff(70 * c).pow(2) + y.abs_diff(100).pow(2)) / 1900 * 71;
        [0, 1, 2].map(|c| (20 + (stripe(c) + ring(c)) % 197) as u8).into()
    }))
}

fn painted(level: impl Fn(f64, f64) -> f64) -> Picture {
    Picture::new(RgbImage::from_fn(SIDE, SIDE, |x, y| [level(x.into(), y.into()) as u8; 3].into()))
}

fn described(extractor: &Extractor, rgb: &Tensor, points: &[Point], descriptor: Descriptor) -> Tensor {
    extractor.describe(rgb, points, &[descriptor]).get(descriptor, 0, points.len())
}

fn number(tensor: Tensor) -> f64 {
    tensor.double_value(&[])
}

#[test]
fn descriptors_match_opencv_at_every_scale() {
    #[derive(serde::Deserialize)]
    struct Reference {
        point: [f64; 3],
        descriptor: Vec<f32>,
    }
    let references: Vec<Reference> = serde_json::from_str(include_str!("../../tests/opencv.json")).unwrap();
    let extractor = Extractor::new(Device::Cpu);
    let points: Vec<_> = references.iter().map(|reference| extractor.point_at(reference.point)).collect();
    let ours = described(&extractor, &drawn().planes(Backend::CPU), &points, Descriptor::Sift);
    let theirs = Tensor::from_slice2(&references.iter().map(|it| &it.descriptor).collect::<Vec<_>>());
    let cosines = Tensor::cosine_similarity(&ours.unsqueeze(1), &theirs, 2, 1e-9);
    let own = cosines.diag(0);
    println!("cosine: least {:.4}, mean {:.4}", number(own.min()), number(own.mean(None)));
    // OpenCV takes the nearest blur that its pyramid has, which is 6.4 pixels for 6, and halves the picture to get it.
    assert!(number(own.min()) > 0.97 && number(own.mean(None)) > 0.99, "{own}");
    assert!(number((cosines - own.diag(0)).max()) < 0.95, "other points would pass too");
}

/// By the diagonal model of light: each colour is multiplied and shifted.
#[test]
fn each_descriptor_is_invariant_to_the_changes_of_light_that_it_should_be_and_to_no_others() {
    use Descriptor::*;
    let (extractor, rgb) = (Extractor::new(Device::Cpu), drawn().planes(Backend::CPU));
    let points = extractor.points(Sampling::Dense, &rgb).unwrap();
    let before = extractor.describe(&rgb, &points, &Descriptor::ALL);
    let changes = [
        ("intensity", [0.4_f32; 3], [0.0; 3], &Descriptor::ALL[..]),
        ("intensity shift", [1.0; 3], [0.3; 3], &[Sift, Opponent, Rgb]),
        ("intensity and shift", [0.6; 3], [0.2; 3], &[Sift, Opponent, Rgb]),
        ("colour", [1.1, 0.7, 0.4], [0.0; 3], &[Rgb]),
        ("colour and shift", [0.5, 0.7, 1.0], [0.3, 0.0, 0.1], &[Rgb]),
    ];
    for (change, factors, shifts, invariant) in changes {
        let [factors, shifts] = [factors, shifts].map(|it| Tensor::from_slice(&it).view([3, 1, 1]));
        let after = extractor.describe(&(&rgb * factors + shifts), &points, &Descriptor::ALL);
        for descriptor in Descriptor::ALL {
            let [before, after] = [&before, &after].map(|it| it.get(descriptor, 0, points.len()));
            let moved = number((&before - after).norm() / before.norm());
            let is_right = if invariant.contains(&descriptor) { moved < 1e-3 } else { moved > 0.02 };
            assert!(is_right, "{descriptor} moves by {moved} under a change of {change}");
        }
    }
}

#[test]
fn a_shadow_leaves_only_the_colour_channels_of_c_sift_and_rg_sift_alone() {
    let (extractor, rgb) = (Extractor::new(Device::Cpu), drawn().planes(Backend::CPU));
    let points = extractor.points(Sampling::Dense, &rgb).unwrap();
    let shadow = (Tensor::arange(i64::from(SIDE), (Kind::Float, Device::Cpu)) / 5.0).sin() * 0.3 + 0.7;
    for descriptor in Descriptor::ALL {
        let [before, after] =
            [&rgb, &(&rgb * &shadow)].map(|rgb| described(&extractor, rgb, &points, descriptor));
        for (channel, (before, after)) in
            before.split(LENGTH, 1).iter().zip(after.split(LENGTH, 1)).enumerate()
        {
            let moved = number((before - after).norm() / before.norm());
            let is_invariant = [Descriptor::C, Descriptor::Rg].contains(&descriptor) && channel < 2;
            assert!(
                if is_invariant { moved < 1e-3 } else { moved > 0.02 },
                "{descriptor} {channel}: {moved}"
            );
        }
    }
}

/// The Laplacian of a Gaussian blob peaks at the blob's own deviation, which is √2 of a point's sigma.
#[test]
fn harris_laplace_finds_a_blob_at_its_own_scale_in_any_light_and_nothing_on_an_edge() {
    let extractor = Extractor::new(Device::Cpu);
    let find = |picture: Picture| {
        let (rgb, points) = (picture.planes(Backend::CPU), Sampling::HarrisLaplace);
        extractor.points(points, &rgb).map(|points| (rgb, points)).unwrap()
    };
    let mut descriptors = Vec::new();
    for (sigma, contrast) in
        [(1.5, 100.0), (2.0, -100.0), (3.0, 100.0), (4.0, 30.0), (6.0, 100.0), (8.0, 60.0)]
    {
        let blob =
            |x: f64, y: f64| (-((x - 96.0).powi(2) + (y - 120.0).powi(2)) / (4.0 * sigma * sigma)).exp();
        let (rgb, points) = find(painted(|x, y| 128.5 + contrast * blob(x, y)));
        let found: Vec<_> = points.iter().map(|point| extractor.locate(*point)).collect();
        assert_eq!(found, [[96.0, 120.0, sigma]]);
        descriptors.extend((contrast > 0.0).then(|| described(&extractor, &rgb, &points, Descriptor::Sift)));
    }
    let descriptors = Tensor::cat(&descriptors, 0);
    assert!(number(descriptors.mm(&descriptors.tr()).min()) > 0.99, "a blob's size changes its descriptor");

    assert_eq!(find(painted(|x, _| if x < 90.0 { 40.0 } else { 200.0 })).1, []);
    let (rgb, points) = find(drawn());
    assert!(points.len() > 50);
    assert_eq!(extractor.points(Sampling::HarrisLaplace, &(rgb * 0.5 + 0.25)).unwrap(), points);
}

#[test]
fn k_means_ends_at_the_means_of_its_clusters_and_no_word_repeats() {
    let points = Tensor::from_slice2(&[[0.0_f32, 1.0], [0.0, -1.0], [9.0, 5.0], [9.0, 7.0]]).repeat([200, 1]);
    let (centres, spread) = k_means(&points, 2, Backend::CPU).unwrap();
    let mut centres: Vec<Vec<f32>> = centres.try_into().unwrap();
    centres.sort_by(|one, other| one[0].total_cmp(&other[0]));
    assert_eq!((centres, spread), (vec![vec![0.0, 0.0], vec![9.0, 6.0]], 1.0));
    assert_eq!(k_means(&points, Codebook::MOST_WORDS, Backend::CPU).unwrap().0.size(), [4, 2]);
}

fn histograms(books: &[Codebook], picture: Picture, backend: Backend) -> Vec<f32> {
    ImageNetwork::bag_of_words(books.to_vec(), backend)
        .unwrap()
        .features(&[picture])
        .unwrap()
        .remove(0)
        .values
}

#[test]
fn histograms_are_those_of_counting_point_by_point() {
    let (extractor, rgb) = (Extractor::new(Device::Cpu), drawn().planes(Backend::CPU));
    let backend = Backend::choose(DeviceChoice::Cpu).unwrap();
    for assignment in [Assignment::Soft, Assignment::Hard] {
        let books = Codebook::learn(&[drawn()], 6, assignment, backend, || {}).unwrap();
        let mut expected = Vec::new();
        for book in &books {
            let points = extractor.points(book.sampling, &rgb).unwrap();
            let words = Tensor::from_slice(&book.words.0).view([6, -1]) / 255.0;
            let distances =
                (described(&extractor, &rgb, &points, book.descriptor).unsqueeze(1) - words).square();
            let distances: Vec<Vec<f64>> =
                distances.sum_dim_intlist(2, false, Kind::Double).try_into().unwrap();
            let mut regions = [[0.0; 6]; 8];
            for (point, distances) in points.into_iter().zip(distances) {
                let nearest = distances.iter().copied().fold(f64::MAX, f64::min);
                let likeness = |distance: &f64| match assignment {
                    Assignment::Soft => ((nearest - distance) / book.width).exp(),
                    Assignment::Hard => f64::from(*distance == nearest),
                };
                let ([x, y, _], total) =
                    (extractor.locate(point), distances.iter().map(likeness).sum::<f64>());
                let quarter = usize::from(x >= 112.0) + 2 * usize::from(y >= 112.0);
                for region in [0, 1 + quarter, 5 + usize::from(y > 74.7) + usize::from(y > 149.3)] {
                    regions[region]
                        .iter_mut()
                        .zip(&distances)
                        .for_each(|(sum, it)| *sum += likeness(it) / total);
                }
            }
            expected.extend(regions.concat());
        }
        let ours = histograms(&books, drawn(), backend);
        assert_eq!((books.len(), ours.len()), (10, expected.len()));
        // Rounding may give a point that lies between two words to either.
        let wrong: f64 =
            ours.iter().zip(expected).map(|(ours, expected)| (f64::from(*ours) - expected).abs()).sum();
        assert!(wrong < 13.0, "{assignment:?}: {wrong}");
    }
}

#[test]
fn blank_pictures_make_sound_codebooks_and_have_no_corners() {
    for level in [0.0, 200.0] {
        let blank = || painted(|_, _| level);
        let books = Codebook::learn(&[blank()], 50, Assignment::Soft, Backend::CPU, || {}).unwrap();
        assert!(books.iter().all(Codebook::is_sound));
        assert!(histograms(&books[5..], blank(), Backend::CPU).iter().all(|count| *count == 0.0));
        assert!(histograms(&books[5..], drawn(), Backend::CPU)[0] > 50.0);
    }
}

/// The quickest CPU is held to the same, so that the check itself runs everywhere.
#[test]
fn a_gpu_agrees_with_the_cpu_on_words_and_kernels() {
    let gpu = Backend::choose(DeviceChoice::Cuda).map_err(skip::no_gpu);
    let pictures = [drawn(), painted(|x, y| 128.0 + 100.0 * (x / 7.0).sin() * (y / 9.0).sin())];
    for backend in Backend::choose(DeviceChoice::Cpu).into_iter().chain(gpu) {
        for assignment in [Assignment::Soft, Assignment::Hard] {
            let books = Codebook::learn(&pictures, 20, assignment, backend, || {}).unwrap();
            let signed = |values: &[f32]| Signature::new(values);
            let on_cpu = pictures.clone().map(|it| signed(&histograms(&books, it, Backend::CPU)));
            let batch = ImageNetwork::bag_of_words(books.clone(), backend).unwrap().features(&pictures);
            let ours: Vec<_> = batch.unwrap().iter().map(|it| signed(&it.values)).collect();
            for set in [FeatureSet::Words(books[0].clone()), FeatureSet::Embedding(Network::Resnet18)] {
                let apart = 2.0 * Distances::among(&set, &on_cpu, Backend::CPU).unwrap().mean;
                assert!(apart > 0.5, "the pictures are alike, so agreement would mean nothing");
                assert!((2.0 * Distances::among(&set, &ours, backend).unwrap().mean - apart).abs() < 0.02);
                let kernel = Kernel::load(&[Term { set, weight: 1.0, examples: on_cpu.to_vec() }], backend);
                let row = kernel.unwrap().row(&ours[..1]).unwrap();
                assert!(row[0] > 0.99 && (row[1] - (-apart).exp()).abs() < 0.01, "{backend}: {row:?}");
            }
        }
    }
}
