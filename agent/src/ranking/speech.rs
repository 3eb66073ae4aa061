//! Asks each server for the subtitles that match a topic.

use std::collections::HashMap;

use framesift_proto::{ByteCount, Cue, Speech};
use framesift_retrieval::Topic;
use futures_util::future::join_all;

use super::{Archive, Patience, Terms};
use crate::footage::Video;
use crate::report::{first_of, printable};
use crate::site::Unreached;

/// A reply gets this part of its link's bytes at most. A cue takes about 150.
const SHARE_DIVISOR: u64 = 4;
const LEAST: u64 = 600;
/// For a name, where the cues are the answer, and for other words, where they only reorder it.
const MOST_FOR_NAMES: u64 = 150_000;
const MOST_FOR_WORDS: u64 = 8000;
/// More videos than this are not worth naming in a request.
const MOST_NAMED: usize = 100;

/// Each with its video's position, and the sites that could not say.
pub async fn cues(
    archive: &Archive,
    topic: &Topic,
    terms: &Terms<'_>,
    patience: Patience,
) -> (Vec<(usize, Cue)>, Vec<Unreached>) {
    let sites = archive.of_site.iter().filter(|own| !own.is_empty());
    let answers = sites.map(async |own| {
        let videos = &archive.videos[own.clone()];
        let asking = terms.halt.run_until_cancelled(of_site(videos, topic, terms, patience)).await;
        let cues = asking.unwrap_or_else(|| Err("it was stopped".to_owned()));
        let cues =
            cues.map_err(|why| videos[0].site.unreached(format!("its subtitles were not searched: {why}")))?;
        let positions: HashMap<_, _> = videos.iter().map(|video| &video.info.id).zip(own.clone()).collect();
        Ok(cues.into_iter().filter_map(|cue| Some((*positions.get(&cue.video)?, cue))).collect::<Vec<_>>())
    });
    let (mut cues, mut unreached) = (Vec::new(), Vec::new());
    for answer in join_all(answers).await {
        answer.map_or_else(|lost| unreached.push(lost), |found| cues.extend(found));
    }
    (cues, unreached)
}

async fn of_site(
    videos: &[Video],
    topic: &Topic,
    terms: &Terms<'_>,
    patience: Patience,
) -> Result<Vec<Cue>, String> {
    let site = &videos[0].site;
    let is_named = terms.sources.narrows() && videos.len() <= MOST_NAMED;
    let named: Vec<_> = videos.iter().filter(|_| is_named).map(|video| &video.info.id).collect();
    let most = if topic.names.is_empty() { MOST_FOR_WORDS } else { MOST_FOR_NAMES };
    let max_bytes = ByteCount((terms.fleet.meter.even_share().0 / SHARE_DIVISOR).clamp(LEAST, most));
    let may_read = videos.iter().all(|video| patience.may_read(video));
    let mut queries = topic.spoken().into_iter().peekable();
    while let Some(words) = queries.next() {
        let answer = site.link.speech(&words, &named, max_bytes, patience.until, may_read).await;
        let answer = answer.map_err(|error| error.to_string())?;
        let Speech { cues, matches, unread, first_unread } =
            answer.ok_or("they are still being read; raise --wait")?;
        if cues.is_empty() && queries.peek().is_some() {
            continue;
        }
        if let Some(file) = first_unread {
            let (files, why) = (first_of(&file.name, unread as usize), printable(&file.reason));
            tracing::warn!("The subtitles of {files} were not searched: {why}.");
        }
        if matches > cues.len() as u64 && !topic.names.is_empty() {
            tracing::info!(
                "Of {matches} subtitles that match in {}, the best {} were fetched.",
                site.name,
                cues.len()
            );
        }
        return Ok(cues);
    }
    Ok(Vec::new())
}
