//! A result as one file for a browser, which asks for nothing else. It is drawn by the page's own code.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex_lite::Regex;

use super::{Exhibit, Lane};
use crate::store::{Store, Stored};

/// Files in a folder of `agent/web`, each with its path from there.
macro_rules! web_files {
    ($folder:literal: $($name:literal),*) => {
        &[$((concat!($folder, $name), include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/web/", $folder, $name)))),*]
    };
}
pub(crate) use web_files;

/// What the page and a report have in common. A report joins the scripts into one, so no two may declare the same name.
pub const SHARED: &[(&str, &str)] = web_files!("results/": "base.css", "results.css", "cards.css", "dom.js", "words.js", "curve.js", "findings.js", "viewport.js",
    "gestures.js", "axis.js", "raster.js", "plot.js", "picture.js", "timeline.js", "timelines.js", "cards.js", "results.js");

pub async fn render(exhibit: &Exhibit, store: &Store) -> anyhow::Result<String> {
    let mut pictures = BTreeMap::new();
    for id in exhibit.lanes.iter().flat_map(Lane::card_pictures) {
        pictures
            .extend(store.jpeg(Stored::with_id(id)).await?.map(|jpeg| (id, BASE64_STANDARD.encode(jpeg))));
    }
    let data =
        serde_json::json!({ "exhibit": exhibit, "pictures": pictures, "made": jiff::Timestamp::now() });
    // Only a `<` can end a script early, and JSON has it only in strings.
    let data = data.to_string().replace('<', "\\u003c");

    let joined = |kind: &str| -> String {
        let files = SHARED.iter().chain(web_files!("": "report.js"));
        files.filter(|(name, _)| name.ends_with(kind)).map(|(_, text)| *text).collect()
    };
    let (style, script) = (joined(".css"), joined(".js"));
    let script = Regex::new(r"(?ms)^import .*?;\n")?.replace_all(&script, "");
    let text = exhibit.closing.as_ref().map(ToString::to_string).unwrap_or_default();
    let (text, nonce) = (super::text::escaped(&text), format!("{:032x}", rand::random::<u128>()));
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; base-uri 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>framesift report</title>
<link rel="icon" href="data:,">
<style nonce="{nonce}">{style}</style>
<body class="report">
<noscript><pre>{text}</pre>The timelines and pictures need JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module" nonce="{nonce}">{script}</script>
"#
    ))
}
