//! Which channel to trust for a topic, and what the others count for.

use std::fmt;

use serde::Serialize;

use crate::Topic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// What the subtitles say
    Speech,
    /// The built-in and trained concepts that the topic names
    #[value(alias = "detector")]
    Detectors,
    /// Likeness to the examples, or else to the topic's own words
    #[value(alias = "example")]
    Examples,
}

impl Channel {
    pub const ALL: [Self; 3] = [Self::Speech, Self::Detectors, Self::Examples];
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["speech", "detectors", "examples"][*self as usize])
    }
}

/// What a channel came back with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Yield {
    Nothing,
    /// It can put shots in order, though none seems to show the thing.
    Guesses,
    Finds,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    pub channel: Channel,
    pub why: String,
    /// For fusion, in the order of `Channel::ALL`.
    pub weights: [f64; 3],
}

impl Trust {
    /// `yields` is in the order of `Channel::ALL`.
    pub fn predict(topic: &Topic, has_examples: bool, chosen: Option<Channel>, yields: [Yield; 3]) -> Self {
        let informative: Vec<_> =
            topic.detectors.iter().filter(|it| it.is_informative()).map(|it| it.name.as_str()).collect();
        let list = |items: &[&str]| items.iter().map(|it| format!("\"{it}\"")).collect::<Vec<_>>().join(", ");
        let names: Vec<_> = topic.names.iter().map(String::as_str).collect();
        let by_example =
            if has_examples { "examples were given" } else { "the topic's own words serve as the example" };
        // Each with the least that it must come back with.
        let candidates = [
            chosen.map(|channel| (channel, Yield::Guesses, "it was chosen".to_owned())),
            (!names.is_empty())
                .then(|| (Channel::Speech, Yield::Finds, format!("{} looks like a name", list(&names)))),
            (!informative.is_empty()).then(|| {
                (Channel::Detectors, Yield::Finds, format!("the topic calls for {}", list(&informative)))
            }),
            Some((
                Channel::Examples,
                if has_examples { Yield::Guesses } else { Yield::Finds },
                by_example.to_owned(),
            )),
            // A picture of what was asked for is not answered by words about it.
            informative
                .is_empty()
                .then(|| (Channel::Speech, Yield::Finds, "its words are spoken".to_owned())),
        ];
        let (mut why, mut empty) = (Vec::new(), Vec::new());
        let found = candidates.into_iter().flatten().find_map(|(channel, least, reason)| {
            if yields[channel as usize] >= least {
                why.push(reason);
                return Some(channel);
            }
            if !empty.contains(&channel) && (channel != Channel::Speech || empty.is_empty()) {
                why.push(match channel {
                    Channel::Speech if chosen.is_none() => format!("{reason}, but no subtitle has it"),
                    _ => format!("{channel} found nothing"),
                });
                empty.push(channel);
            }
            None
        });
        why.extend(found.is_none().then(|| "these are only the nearest".to_owned()));
        let channel = found.unwrap_or(Channel::Examples);
        Self { channel, why: why.join("; "), weights: weights(topic, has_examples, channel) }
    }
}

fn weights(topic: &Topic, has_examples: bool, trusted: Channel) -> [f64; 3] {
    // A detector for one word of a description must not outvote the whole of it.
    let is_partial = topic.says_more || has_examples || topic.detectors.len() > 1;
    // One word is often said by chance, and several together seldom.
    let speech = if topic.words.len() > 1 { 1.0 } else { 0.25 };
    match trusted {
        Channel::Speech => [1.0, 0.1, 0.25],
        Channel::Detectors if is_partial => [speech, 0.1, 1.0],
        // A name may mean nothing to the network, and then only blurs the topic's own words.
        Channel::Detectors if !topic.names.is_empty() => [speech, 1.0, 0.5],
        Channel::Detectors => [speech, 1.0, 1.0],
        Channel::Examples => [speech, 0.1, 1.0],
    }
}
