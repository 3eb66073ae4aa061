//! What WordNet's own files say about a word. They are sorted, so nothing is parsed until it is asked for.

use std::cmp::Ordering;
use std::collections::HashSet;

/// WordNet's rules for the endings of nouns, verbs and adjectives.
const NOUN_ENDINGS: &[(&str, &str)] = &[
    ("s", ""),
    ("ses", "s"),
    ("xes", "x"),
    ("zes", "z"),
    ("ches", "ch"),
    ("shes", "sh"),
    ("men", "man"),
    ("ies", "y"),
];
const VERB_ENDINGS: &[(&str, &str)] =
    &[("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")];
const ADJECTIVE_ENDINGS: &[(&str, &str)] = &[("er", ""), ("est", ""), ("er", "e"), ("est", "e")];

/// One meaning of a noun: where its line starts in `data.noun`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Synset(usize);

pub struct WordNet {
    nouns: Part,
    others: [Part; 3],
    synsets: String,
    counts: Sorted,
    /// Uses of any noun, with one more for each synset, so that none is impossible.
    all_uses: f64,
}

/// A part of speech.
struct Part {
    index: Sorted,
    irregular: Sorted,
    endings: &'static [(&'static str, &'static str)],
}

/// Lines in the order of their first words.
struct Sorted(String);

impl WordNet {
    /// `read` gives the text of a file of the database.
    pub fn new<E>(read: impl Fn(&str) -> Result<String, E>) -> Result<Self, E> {
        let part = |name: &str, endings| {
            let (index, irregular) = (read(&format!("index.{name}"))?, read(&format!("{name}.exc"))?);
            Ok(Part { index: Sorted(index), irregular: Sorted(irregular), endings })
        };
        let (synsets, counts) = (read("data.noun")?, read("cntlist.rev")?);
        let uses: u64 = counts.lines().filter(|line| line.contains("%1:")).map(last_number).sum();
        Ok(Self {
            nouns: part("noun", NOUN_ENDINGS)?,
            others: [part("verb", VERB_ENDINGS)?, part("adj", ADJECTIVE_ENDINGS)?, part("adv", &[])?],
            all_uses: (uses + synsets.lines().count() as u64) as f64,
            synsets,
            counts: Sorted(counts),
        })
    }

    /// The nouns that this is a form of. It is in lower case, with `_` between its words.
    pub fn nouns(&self, word: &str) -> Vec<String> {
        self.nouns.lemmas(word)
    }

    /// The commonest first.
    pub fn senses(&self, noun: &str) -> Vec<Synset> {
        let fields: Vec<_> = self.nouns.index.after(noun).unwrap_or_default().split_whitespace().collect();
        let count = fields.get(1).and_then(|count| count.parse().ok()).unwrap_or(0);
        fields[fields.len().saturating_sub(count)..]
            .iter()
            .filter_map(|at| at.parse().ok())
            .map(Synset)
            .collect()
    }

    /// Whether WordNet lacks the word, or knows it only as an instance or in capitals.
    pub fn is_name(&self, word: &str) -> bool {
        let nouns = self.nouns(word);
        // James is no form of the verb to jam.
        let knows = |part: &Part| {
            if nouns.is_empty() { !part.lemmas(word).is_empty() } else { part.index.after(word).is_some() }
        };
        let is_proper = |noun: &str, synset: Synset| {
            let entry = self.entry(synset);
            entry.pointers("@i").next().is_some() || entry.words.iter().all(|[spelt, _]| *spelt != noun)
        };
        !self.others.iter().any(knows)
            && nouns.iter().all(|noun| self.senses(noun).into_iter().all(|it| is_proper(noun, it)))
    }

    /// Resnik's, in nats: how seldom a noun in WordNet's tagged texts means this or a kind of it.
    pub fn information(&self, synset: Synset) -> f64 {
        let (mut seen, mut waiting, mut uses) = (HashSet::from([synset]), vec![synset], 0);
        while let Some(synset) = waiting.pop() {
            let entry = self.entry(synset);
            let key = |[word, id]: &[&str; 2]| {
                format!(
                    "{}%1:{}:{:02}::",
                    word.to_lowercase(),
                    entry.file,
                    u8::from_str_radix(id, 16).unwrap_or(0)
                )
            };
            let keys: HashSet<_> = entry.words.iter().map(key).collect();
            uses += 1 + keys.iter().filter_map(|key| self.counts.after(key)).map(last_number).sum::<u64>();
            waiting.extend(entry.pointers("~").chain(entry.pointers("~i")).filter(|kind| seen.insert(*kind)));
        }
        (self.all_uses / uses as f64).ln()
    }

    fn entry(&self, Synset(at): Synset) -> Entry<'_> {
        let line = self.synsets.get(at..).and_then(|rest| rest.split(['|', '\n']).next());
        let mut fields = line.unwrap_or_default().split_whitespace();
        let file = fields.nth(1).unwrap_or_default();
        let count = fields.nth(1).and_then(|count| usize::from_str_radix(count, 16).ok()).unwrap_or(0);
        let words = (0..count).filter_map(|_| Some([fields.next()?, fields.next()?])).collect();
        Entry { file, words, rest: fields.skip(1).collect() }
    }
}

/// A line of `data.noun`.
struct Entry<'a> {
    file: &'a str,
    /// Each with the number that tells its senses in that file apart.
    words: Vec<[&'a str; 2]>,
    rest: Vec<&'a str>,
}

impl Entry<'_> {
    fn pointers(&self, symbol: &str) -> impl Iterator<Item = Synset> {
        let of_kind = self.rest.as_chunks::<4>().0.iter().filter(move |pointer| pointer[0] == symbol);
        of_kind.filter_map(|pointer| pointer[1].parse().ok()).map(Synset)
    }
}

impl Part {
    fn lemmas(&self, word: &str) -> Vec<String> {
        let irregular = self.irregular.after(word).unwrap_or_default().split_whitespace().map(str::to_owned);
        let regular = self
            .endings
            .iter()
            .filter_map(|(ending, base)| Some(word.strip_suffix(ending)?.to_owned() + base));
        let forms = [word.to_owned()].into_iter().chain(irregular).chain(regular);
        forms.filter(|form| !form.is_empty() && self.index.after(form).is_some()).collect()
    }
}

impl Sorted {
    /// The rest of the line that starts with this word.
    fn after(&self, word: &str) -> Option<&str> {
        let mut text = self.0.as_str();
        while !text.is_empty() {
            let start = text[..text.floor_char_boundary(text.len() / 2)].rfind('\n').map_or(0, |end| end + 1);
            let (line, later) = text[start..].split_once('\n').unwrap_or((&text[start..], ""));
            let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
            text = match first.cmp(word) {
                Ordering::Equal => return Some(rest),
                Ordering::Less => later,
                Ordering::Greater => &text[..start],
            };
        }
        None
    }
}

fn last_number(line: &str) -> u64 {
    line.split_whitespace().next_back().and_then(|number| number.parse().ok()).unwrap_or(0)
}
