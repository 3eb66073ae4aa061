//! Topics against the real WordNet, and the order of shots against plain sums.

use std::sync::LazyLock;

use framesift_retrieval::{
    Board, Brief, Channel, LEXICON, LIST_LENGTH, Pool, Reading, Topic, Trust, WordNet, Yield, best, matrix,
};
use rand::{Rng, SeedableRng, rngs::StdRng};

static WORDNET: LazyLock<WordNet> = LazyLock::new(|| {
    let folder = std::env::var("WNSEARCHDIR").unwrap_or("/usr/share/wordnet".to_owned());
    WordNet::new(|name| std::fs::read_to_string(format!("{folder}/{name}"))).expect("install wordnet-base")
});

fn topic(text: &str) -> Topic {
    Topic::read(text, &WORDNET, &["Red Van".to_owned(), "forklift".to_owned()])
}

fn trusted(text: &str, yields: [Yield; 3]) -> Channel {
    Trust::predict(&topic(text), false, None, yields).channel
}

fn board(text: &str, pool: Pool, shots: usize) -> Board<usize> {
    Board::new(Brief { topic: topic(text), has_examples: false, chosen: None, pool }, shots)
}

fn both(score: f32) -> Reading {
    Reading { detectors: Some(score), examples: score }
}

#[test]
fn a_topic_is_read_the_same_in_any_letter_case() {
    for (text, channel) in [
        ("Find shots of Tony Blair", Channel::Speech),
        ("NASA's new telescope", Channel::Speech),
        ("Maryland", Channel::Speech),
        ("a dog in Zxqville", Channel::Speech),
        ("Two Automobiles", Channel::Detectors),
        ("lorries, buses and geese", Channel::Detectors),
        ("a person", Channel::Examples),
        ("Someone isn't juggling", Channel::Examples),
        ("a sunset without any boats", Channel::Examples),
    ] {
        assert_eq!(trusted(text, [Yield::Finds; 3]), channel, "{:?}", topic(text));
        assert_eq!([topic(&text.to_lowercase()), topic(&text.to_uppercase())], [topic(text), topic(text)]);
    }
}

#[test]
fn a_capital_within_a_spoken_sentence_marks_a_name() {
    for (cue, is_name) in [
        ("We are in Reading.", true),
        ("Yes. Reading is fun", false),
        ("I LIKE READING", false),
        ("We like reading", false),
    ] {
        let mut topic = topic("reading");
        topic.learn_names([cue].into_iter());
        assert_eq!(topic.names == ["reading"], is_name, "{cue}");
    }
}

#[test]
fn synonyms_and_the_users_concepts_call_for_detectors() {
    let called = |text| topic(text).detectors.into_iter().map(|it| it.name).collect::<Vec<_>>();
    assert_eq!(called("an automobile near an aeroplane"), ["a car", "an airplane"]);
    assert_eq!(called("red vans and a forklift"), ["Red Van", "forklift"]);
    assert_eq!(called("a hot dog"), [""; 0]);
    assert_eq!(["computers", "a laptop"].map(|text| topic(text).says_more), [false, true]);
}

#[test]
fn every_built_in_detector_answers_to_its_own_words() {
    assert!(LEXICON.len() >= 57);
    for (prompt, senses) in LEXICON {
        for sense in *senses {
            let (noun, number) = sense.split_once('.').unwrap_or((sense, "1"));
            let senses = WORDNET.senses(noun).len();
            assert!(senses >= number.parse().unwrap() || (senses == 0 && noun.contains('_')), "{sense}");
            assert!(topic(&noun.replace('_', " ")).detectors.iter().any(|it| it.name == *prompt), "{sense}");
        }
    }
}

#[test]
fn information_grows_down_the_hierarchy() {
    let nats = ["entity", "organism", "animal", "dog", "poodle"]
        .map(|noun| WORDNET.information(WORDNET.senses(noun)[0]));
    assert!(nats[0].abs() < 0.01 && nats.is_sorted() && nats[1] < 5.0 && nats[3] > 5.0, "{nats:?}");
}

#[test]
fn an_empty_channel_yields_to_the_next() {
    use Yield::{Finds, Guesses, Nothing};
    assert_eq!(trusted("a car in Paris", [Nothing, Finds, Finds]), Channel::Detectors);
    assert_eq!(trusted("a car in Paris", [Nothing, Guesses, Finds]), Channel::Examples);
    assert_eq!(trusted("inflation", [Finds, Nothing, Guesses]), Channel::Speech);
    let chosen = |yields| Trust::predict(&topic("Paris"), false, Some(Channel::Detectors), yields).channel;
    assert_eq!(
        [[Finds, Guesses, Finds], [Finds, Nothing, Finds]].map(chosen),
        [Channel::Detectors, Channel::Speech]
    );
}

#[test]
fn the_trusted_list_is_cut_and_only_reordered_by_the_others() {
    let mut board = board("Paris", Pool::Max, 3000);
    for shot in 0..3000 {
        board.see(shot, shot, both(shot as f32));
        if shot < 2500 {
            board.hear(
                shot,
                if shot < 1500 {
                    1.0
                } else if shot < 2498 {
                    2.0
                } else {
                    3.0
                },
            );
        }
    }
    let order: Vec<_> = board.order().fused.into_iter().map(|(shot, _)| shot).collect();
    assert_eq!((order.len(), &order[..3]), (LIST_LENGTH, &[2499, 2498, 2497][..]));
    assert!(order.iter().all(|shot| (1500..2500).contains(shot)));
}

#[test]
fn frames_are_pooled_and_only_shots_in_doubt_get_up_to_four_more() {
    for (pool, first) in [(Pool::Max, 0), (Pool::Mean, 1)] {
        let mut board = board("a dog", pool, 2);
        [(0, 5.0), (0, -5.0), (1, 2.0)].into_iter().for_each(|(shot, score)| board.see(shot, 0, both(score)));
        assert_eq!(board.order().fused[0].0, first);
    }

    let (truth, mut looks) = ([9.0, 0.1, -0.1, -9.0], [0; 4]);
    let mut board = board("a dog", Pool::Max, truth.len());
    let mut wanted = board.unseen(|_| 0);
    while !wanted.is_empty() {
        for shot in wanted {
            board.cover(shot, board.next_place(shot).unwrap(), 0.0);
            board.see(shot, 0, both(truth[shot]));
            looks[shot] += 1;
        }
        wanted = board.in_doubt(&board.order());
    }
    assert_eq!(looks, [1, 5, 5, 1]);

    let mut plain = self::board("a dog", Pool::Max, 100);
    (0..100).for_each(|shot| plain.see(shot, 0, both(6.0)));
    assert_eq!(plain.in_doubt(&plain.order()), [0; 0]);
}

#[test]
fn packed_products_and_their_best_match_plain_sums() {
    let mut random = StdRng::seed_from_u64(3);
    let mut unit = || {
        let vector: Vec<f32> = (0..768).map(|_| random.random_range(-1.0..1.0)).collect();
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
        vector.into_iter().map(|value| value / length).collect::<Vec<_>>()
    };
    let rows: Vec<_> = (0..1500).map(|_| unit()).collect();
    let direction: Vec<_> = rows[7].iter().map(|value| value * 100.0).collect();
    let products = matrix::Direction::new(&direction)
        .products(&Vec::from_iter(rows.iter().flat_map(|row| matrix::packed(row))));
    for (row, product) in rows.iter().zip(&products) {
        assert!(
            (row.iter().zip(&direction).map(|(one, other)| one * other).sum::<f32>() - product).abs() < 0.01
        );
    }
    let mut sorted: Vec<_> = products.into_iter().enumerate().collect();
    let picked = best(sorted.clone());
    sorted.sort_by(|one, other| other.1.total_cmp(&one.1));
    assert_eq!((picked[0].0, &picked[..]), (7, &sorted[..LIST_LENGTH]));
}
