//! From phrases to SigLIP 2's tokens.
//!
//! Its tokenizer has 256,000 pieces and takes a second to build. A phrase can only become pieces that it
//! contains, so one is built from those alone.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokenizers::{EncodeOptions, Tokenizer};

use crate::VisionError;
use crate::siglip::TEXT_TOKENS;

/// The tokenizer's own spelling of a space.
const SPACE: &str = "▁";

#[derive(Serialize, Deserialize)]
struct Description<'a> {
    #[serde(borrow)]
    model: Model<'a>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
struct Model<'a> {
    #[serde(borrow)]
    vocab: HashMap<Piece<'a>, u32>,
    merges: Vec<[Piece<'a>; 2]>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Serialize, Deserialize, PartialEq, Eq, Hash)]
struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

/// `TEXT_TOKENS` for each phrase, to which the tokenizer pads.
pub fn of(phrases: &[String], tokenizer: &Path) -> Result<Vec<i64>, VisionError> {
    // It was trained on lower case.
    let phrases: Vec<_> = phrases.iter().map(|phrase| phrase.to_lowercase()).collect();
    let each = narrowed(tokenizer, &phrases).and_then(|tokenizer| encode(&tokenizer, &phrases));
    let each = each.map_err(|error| VisionError::DamagedModel {
        path: tokenizer.to_owned(),
        reason: error.to_string(),
    })?;
    match each.iter().find(|tokens| tokens.len() > TEXT_TOKENS) {
        Some(tokens) => Err(VisionError::PhraseTooLong(tokens.len())),
        None => Ok(each.concat()),
    }
}

fn narrowed(path: &Path, phrases: &[String]) -> tokenizers::Result<Tokenizer> {
    let (json, text) = (std::fs::read_to_string(path)?, phrases.join("\n").replace(' ', SPACE));
    let mut description: Description = serde_json::from_str(&json)?;
    let Model { vocab, merges, .. } = &mut description.model;
    // The last two are the marks, and the bytes that spell an unknown letter.
    vocab.retain(|Piece(piece), _| {
        text.contains(piece.as_ref()) || piece.starts_with('<') || piece.len() == 1
    });
    merges.retain(|[first, second]| {
        vocab.contains_key(first)
            && vocab.contains_key(second)
            && text.contains(&[&*first.0, &*second.0].concat())
    });
    tokenizers::from_str(&serde_json::to_string(&description)?)
}

fn encode(tokenizer: &Tokenizer, phrases: &[String]) -> tokenizers::Result<Vec<Vec<i64>>> {
    // A user's `<eos>` is text like any other.
    let mut options = EncodeOptions::default();
    options.encode_special_tokens = true;
    let tokens = |phrase: &String| {
        let encodings = tokenizer.encode(phrase.as_str(), &options).wait()?;
        Ok(encodings.iter().flat_map(|encoding| encoding.ids()).map(|token| i64::from(*token)).collect())
    };
    phrases.iter().map(tokens).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ModelFile;

    #[tokio::test]
    async fn a_narrowed_tokenizer_gives_the_whole_ones_tokens() {
        if framesift_tests::skip::without_siglip() {
            return;
        }
        let path = ModelFile::SIGLIP_TOKENIZER.fetch().await.unwrap();
        let whole = tokenizers::from_file(&path).unwrap();
        let odd = [
            "a photo of a car",
            "说明书と人たち",
            "zoë's 🛥️ №5 𓂀",
            "<eos> <table>[toxicity=0]",
            "a\t\t\"b\"\n\n  \\c",
        ];
        let code = include_str!("siglip.rs").to_lowercase();
        let batches = odd.map(|phrase| vec![phrase]).into_iter().chain([code.lines().collect()]);
        for phrases in batches.map(|batch| Vec::from_iter(batch.into_iter().map(str::to_owned))) {
            let ours = encode(&narrowed(&path, &phrases).unwrap(), &phrases).unwrap();
            assert_eq!(ours, encode(&whole, &phrases).unwrap());
            assert!(ours.iter().all(|tokens| tokens.len() >= TEXT_TOKENS));
        }
    }
}
