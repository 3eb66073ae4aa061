//! The subtitles' words, in a tantivy index in memory.

use framesift_proto::{Seconds, Version};
use tantivy::collector::{Count, TopDocs};
use tantivy::query::{BooleanQuery, ConstScoreQuery, Occur, Query, TermQuery, TermSetQuery};
use tantivy::schema::{
    Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value,
};
use tantivy::tokenizer::{AsciiFoldingFilter, Language, LowerCaser, SimpleTokenizer, Stemmer, TextAnalyzer};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, Term};

use unicode_normalization::UnicodeNormalization;

use super::lines::Line;

/// The least that tantivy takes.
const WRITER_BYTES: usize = 15_000_000;

/// A line, the file that it is in, and how well it matches.
pub type Match = (Version, Line, f32);

pub struct Words {
    index: Index,
    reader: IndexReader,
    file: Field,
    text: Field,
    times: Field,
}

pub struct Editor<'a>(&'a Words, IndexWriter);

impl Words {
    pub fn new() -> tantivy::Result<Self> {
        let mut schema = Schema::builder();
        let spoken = TextFieldIndexing::default()
            .set_tokenizer("spoken")
            .set_index_option(IndexRecordOption::WithFreqs);
        let file = schema.add_text_field("file", STRING | STORED);
        let text = schema.add_text_field("text", TextOptions::from(STORED).set_indexing_options(spoken));
        let times = schema.add_f64_field("times", STORED);
        let index = Index::create_in_ram(schema.build());
        let analyser =
            TextAnalyzer::builder(SimpleTokenizer::default()).filter(LowerCaser).filter(AsciiFoldingFilter);
        index.tokenizers().register("spoken", analyser.filter(Stemmer::new(Language::English)).build());
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { index, reader, file, text, times })
    }

    pub fn edit(&self) -> tantivy::Result<Editor<'_>> {
        Ok(Editor(self, self.index.writer_with_num_threads(1, WRITER_BYTES)?))
    }

    /// The `most` best lines that have all of `must`, or without that any of `may`, and how many there are.
    pub fn search(
        &self,
        [must, may]: [&str; 2],
        within: Option<Vec<&Version>>,
        most: usize,
    ) -> tantivy::Result<(Vec<Match>, usize)> {
        let (mut analyser, mut words) =
            (self.index.tokenizer_for_field(self.text)?, Vec::<(Occur, Box<dyn Query>)>::new());
        for (occur, text) in [(Occur::Must, must), (Occur::Should, may)] {
            analyser.token_stream(&text.nfc().collect::<String>()).process(&mut |token| {
                let term = Term::from_field_text(self.text, &token.text);
                words.push((occur, Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))));
            });
        }
        let mut all: Vec<Box<dyn Query>> = vec![Box::new(BooleanQuery::new(words))];
        if let Some(files) = within {
            let files =
                TermSetQuery::new(files.into_iter().map(|file| Term::from_field_text(self.file, &file.0)));
            all.push(Box::new(ConstScoreQuery::new(Box::new(files), 0.0)));
        }
        let searcher = self.reader.searcher();
        let wanted = (TopDocs::with_limit(most).order_by_score(), Count);
        let (best, count) = searcher.search(&BooleanQuery::intersection(all), &wanted)?;
        let found = best.into_iter().map(|(score, address)| {
            let found: TantivyDocument = searcher.doc(address)?;
            let text =
                |field| found.get_first(field).and_then(|it| it.as_str()).unwrap_or_default().to_owned();
            let time = |at| {
                Seconds(found.get_all(self.times).nth(at).and_then(|it| it.as_f64()).unwrap_or_default())
            };
            Ok((
                Version(text(self.file)),
                Line { start: time(0), end: time(1), text: text(self.text) },
                score,
            ))
        });
        Ok((found.collect::<tantivy::Result<_>>()?, count))
    }
}

impl Editor<'_> {
    pub fn add(&self, name: &Version, lines: Vec<Line>) -> tantivy::Result<()> {
        let Words { file, text, times, .. } = *self.0;
        lines.into_iter().try_for_each(|line| {
            let line = tantivy::doc!(file => name.0.as_str(), text => line.text, times => line.start.0, times => line.end.0);
            self.1.add_document(line).map(drop)
        })
    }

    pub fn remove(&self, name: &Version) {
        self.1.delete_term(Term::from_field_text(self.0.file, &name.0));
    }

    pub fn commit(mut self) -> tantivy::Result<()> {
        self.1.commit()?;
        self.0.reader.reload()
    }
}
