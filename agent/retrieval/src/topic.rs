//! What a topic's words call for: names to listen for, and detectors to look with.

use serde::Serialize;

use crate::lexicon::LEXICON;
use crate::wordnet::{Synset, WordNet};

/// The paper's bound on Resnik's information content.
const INFORMATIVE: f64 = 5.0;
const LONGEST_COMPOUND: usize = 4;
/// Rarer senses of a topic's word call for no detector: a machine is seldom a car.
const USUAL_SENSES: usize = 2;
/// WordNet has only nouns, verbs, adjectives and adverbs, and has `in` and `a` as nouns.
const SMALL_WORDS: &str = "a about above across after against all along among an and another any anybody anyone anything are \
    around as at be because been before behind being below beneath beside besides between both but by can could did do does \
    down during each else everybody everyone everything for from had has have he her hers herself him himself his how i if in \
    inside into is it its itself me my near nobody nor of off on onto or other others our ours out outside over s shall she \
    should since some somebody someone something t than that the their theirs them themselves there these they this those \
    through to toward towards under unless until up upon us versus via was we were what when where whether which while whilst \
    who whom whose why will with within would you your";
const NEGATIONS: [&str; 4] = ["no", "not", "without", "except"];
/// Of an opening such as "find shots of": the words that may come first, and those before its "of".
const OPENINGS: [&str; 2] = ["find show me", "shots shot clips footage video videos"];

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Detector {
    /// A prompt, or the name of a trained concept.
    pub name: String,
    pub is_trained: bool,
    /// Its name has a common word, so it may tell a network what to look for.
    pub is_described: bool,
    /// `None` for what WordNet lacks, which is as rare as can be.
    pub information: Option<f64>,
}

impl Detector {
    pub fn is_informative(&self) -> bool {
        self.information.is_none_or(|nats| nats > INFORMATIVE)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topic {
    /// In lower case, without an opening such as "find shots of".
    pub text: String,
    /// Those that carry meaning.
    pub words: Vec<String>,
    pub names: Vec<String>,
    pub detectors: Vec<Detector>,
    /// Beside any names, it has words that no detector stands for exactly.
    pub says_more: bool,
}

/// A word or compound that calls for a detector, and its sense.
struct Cue<'a> {
    detector: &'a str,
    is_trained: bool,
    noun: String,
    synset: Option<Synset>,
    /// The detector is for this very thing, and not for something wider, as "a computer" is for a laptop.
    is_exact: bool,
}

impl Topic {
    /// `trained` are the names of the user's concepts, which go before the built-in ones.
    pub fn read(text: &str, wordnet: &WordNet, trained: &[String]) -> Self {
        let mut topic = Self { text: without_opening(&text.to_lowercase()), ..Self::default() };
        let (cues, all) = (cues(wordnet, trained), words(&topic.text));
        let (mut rest, mut is_negated) = (all.as_slice(), false);
        while !rest.is_empty() {
            let is_known = |phrase: &str| {
                !wordnet.nouns(phrase).is_empty() || cues.iter().any(|cue| is_form_of(phrase, &cue.noun))
            };
            let is_compound = |count: &usize| !is_small(&rest[0]) && is_known(&rest[..*count].join("_"));
            let longest =
                cues.iter().map(|cue| cue.noun.split('_').count()).fold(LONGEST_COMPOUND, usize::max);
            let taken;
            (taken, rest) = rest.split_at((2..=rest.len().min(longest)).rfind(is_compound).unwrap_or(1));
            let phrase = taken.join("_");
            if NEGATIONS.contains(&phrase.as_str()) {
                (is_negated, topic.says_more) = (true, true);
            } else if is_small(&phrase) {
                is_negated &= ["a", "an", "any", "the", "or", "nor"].contains(&phrase.as_str());
            } else if !is_negated {
                topic.words.extend(taken.iter().filter(|word| !is_small(word)).cloned());
                topic.take(&phrase, wordnet, &cues);
            }
        }
        topic
    }

    /// What to ask the subtitles, in turn until one is answered: the words that a cue must have, and those that it may.
    pub fn spoken(&self) -> Vec<[String; 2]> {
        let (names, words) = (self.names.join(" "), self.words.join(" "));
        let others = self.words.iter().filter(|word| !names.split(' ').any(|name| name == *word));
        let others = others.cloned().collect::<Vec<_>>().join(" ");
        match self.names.len() {
            0 if words.is_empty() => Vec::new(),
            0 => vec![[words, String::new()]],
            1 if !names.contains(' ') => vec![[names, others]],
            // A full name may run over two cues, or be said only in part.
            _ => vec![
                [names.clone(), others],
                [
                    String::new(),
                    names.split(' ').filter(|word| !is_small(word)).collect::<Vec<_>>().join(" "),
                ],
            ],
        }
    }

    /// Subtitles know names that WordNet takes for common words, such as Greenbelt: they give them a capital within a sentence.
    pub fn learn_names<'a>(&mut self, cues: impl Iterator<Item = &'a str>) {
        if !self.names.is_empty() {
            return;
        }
        let (mut votes, is_shouted) =
            (vec![0; self.words.len()], |cue: &str| !cue.contains(char::is_lowercase));
        for sentence in
            cues.filter(|cue| !is_shouted(cue)).flat_map(|cue| cue.split(['.', '!', '?', ':', '-', '"', '[']))
        {
            for said in words(sentence).into_iter().skip(1) {
                if let Some(at) = self.words.iter().position(|word| *word == said.to_lowercase()) {
                    votes[at] += if said.starts_with(char::is_uppercase) { 1 } else { -1 };
                }
            }
        }
        self.names.extend(
            self.words.iter().zip(votes).filter(|(_, votes)| *votes > 0).map(|(word, _)| word.clone()),
        );
    }

    fn take(&mut self, phrase: &str, wordnet: &WordNet, cues: &[Cue]) {
        let nouns = wordnet.nouns(phrase);
        let senses: Vec<_> =
            nouns.iter().flat_map(|noun| wordnet.senses(noun).into_iter().take(USUAL_SENSES)).collect();
        // A trained concept is surer than a prompt, and a detector's own word than a synonym.
        let fit = |cue: &Cue| {
            let is_named = nouns.contains(&cue.noun) || is_form_of(phrase, &cue.noun);
            (is_named || cue.synset.is_some_and(|it| senses.contains(&it)))
                .then_some((cue.is_trained, is_named))
        };
        let Some(best) = cues.iter().filter_map(fit).max() else {
            if phrase.contains(char::is_alphabetic) && wordnet.is_name(phrase) {
                self.names.push(phrase.replace('_', " "));
            } else {
                self.says_more = true;
            }
            return;
        };
        for cue in cues.iter().filter(|cue| fit(cue) == Some(best)) {
            self.says_more |= !cue.is_exact;
            if self.detectors.iter().all(|known| known.name != cue.detector) {
                let information = cue.synset.map(|synset| wordnet.information(synset));
                self.detectors.push(Detector {
                    name: cue.detector.to_owned(),
                    is_trained: cue.is_trained,
                    is_described: cue.noun.split('_').any(|word| !wordnet.is_name(word)),
                    information,
                });
            }
        }
    }
}

fn cues<'a>(wordnet: &WordNet, trained: &'a [String]) -> Vec<Cue<'a>> {
    let cue = |detector, is_trained, noun: String, sense: usize, is_exact| {
        let synset =
            wordnet.nouns(&noun).first().and_then(|noun| wordnet.senses(noun).get(sense - 1).copied());
        Cue { detector, is_trained, noun, synset, is_exact }
    };
    let own = trained.iter().map(|name| {
        let words = words(&name.to_lowercase());
        cue(
            name.as_str(),
            true,
            words.into_iter().skip_while(|word| is_small(word)).collect::<Vec<_>>().join("_"),
            1,
            true,
        )
    });
    let built_in = LEXICON
        .iter()
        .flat_map(|(prompt, senses)| senses.iter().map(move |sense| (*prompt, *sense, *sense == senses[0])));
    own.chain(built_in.map(|(prompt, sense, is_exact)| {
        let (noun, number) = sense.split_once('.').unwrap_or((sense, "1"));
        cue(prompt, false, noun.to_owned(), number.parse().unwrap_or(1), is_exact)
    }))
    .collect()
}

fn is_form_of(phrase: &str, noun: &str) -> bool {
    !noun.is_empty() && phrase.strip_prefix(noun).is_some_and(|ending| ["", "s"].contains(&ending))
}

fn words(text: &str) -> Vec<String> {
    // What follows an apostrophe is an ending, as in "NASA's" and "they're".
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"'’".contains(letter));
    let stems = words.map(|word| match word.trim_matches(['\'', '’']).rsplit_once(['\'', '’']) {
        Some((_, "t")) => "not",
        Some((stem, "s" | "re" | "ve" | "ll" | "d" | "m")) => stem,
        _ => word.trim_matches(['\'', '’']),
    });
    stems.filter(|word| !word.is_empty()).map(|word| word.replace('’', "'")).collect()
}

fn is_small(word: &str) -> bool {
    SMALL_WORDS.split_whitespace().any(|small| small == word)
}

fn without_opening(text: &str) -> String {
    let all: Vec<_> = text.split_whitespace().collect();
    let is_in = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let asking = all.iter().take_while(|word| is_in(OPENINGS[0], word)).count();
    let length = match all[asking..] {
        [first, "of", _, ..] if is_in(OPENINGS[1], first) => asking + 2,
        _ => 0,
    };
    all[length..].join(" ")
}
