//! TREC's two files: a run, which ranks documents for topics, and the judgements of them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use framesift_retrieval::Judgement;

use super::sheet;

/// For each topic, a number for each document.
type Table = BTreeMap<String, HashMap<String, f32>>;

/// For each topic that both have, what is known of each entry of its ranking, and how many documents are relevant.
pub fn read(run: &Path, qrels: &Path) -> anyhow::Result<Vec<(String, Vec<Judgement>, usize)>> {
    let file = |path: &Path, columns: &str, number: usize| {
        sheet::text(path)
            .and_then(|text| parse(&text, columns, number))
            .with_context(|| path.display().to_string())
    };
    let ranked = file(run, "topic Q0 document rank score tag", 4)?;
    let judged = file(qrels, "topic 0 document relevance", 3)?;
    let lone: Vec<_> = judged
        .keys()
        .chain(ranked.keys())
        .filter(|it| judged.contains_key(*it) != ranked.contains_key(*it))
        .collect();
    ensure!(lone.len() < judged.len() + ranked.len(), "the run and the judgements have no topic in common");
    if let Some(first) = lone.first() {
        tracing::warn!(
            "Topics that only one file has are left out: {}.",
            crate::report::first_of(first, lone.len())
        );
    }
    let of_topic = |(topic, scores): (String, HashMap<String, f32>)| {
        let grades = judged.get(&topic)?;
        let mut documents = Vec::from_iter(scores);
        // As trec_eval orders them, whatever their ranks say.
        documents.sort_by(|one, other| other.1.total_cmp(&one.1).then_with(|| other.0.cmp(&one.0)));
        let judgements = documents.iter().map(|(document, _)| match grades.get(document) {
            None => Judgement::Unpooled,
            Some(1.0..) => Judgement::Relevant,
            Some(..0.0) => Judgement::Unjudged,
            Some(_) => Judgement::Irrelevant,
        });
        Some((topic, judgements.collect(), grades.values().filter(|grade| **grade >= 1.0).count()))
    };
    Ok(ranked.into_iter().filter_map(of_topic).collect())
}

fn parse(text: &str, columns: &str, number: usize) -> anyhow::Result<Table> {
    let (mut table, columns) = (Table::new(), Vec::from_iter(columns.split(' ')));
    for (line, row) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let cells: Vec<_> = row.split_whitespace().collect();
        if cells.first().is_none_or(|first| first.starts_with('#')) {
            continue;
        }
        ensure!(
            cells.len() == columns.len(),
            "line {line} is not `{}`, with spaces or tabs between",
            columns.join(" ")
        );
        let Some(value) = cells[number].parse::<f32>().ok().filter(|value| !value.is_nan()) else {
            bail!("line {line}: the {} {:?} is not a number", columns[number], cells[number]);
        };
        let earlier = table.entry(cells[0].to_owned()).or_default().insert(cells[2].to_owned(), value + 0.0);
        ensure!(earlier.is_none(), "line {line}: {:?} comes twice for the topic {:?}", cells[2], cells[0]);
    }
    ensure!(!table.is_empty(), "it is empty");
    Ok(table)
}
