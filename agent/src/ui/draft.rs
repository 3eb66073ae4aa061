//! Verdicts that the user has not saved are kept as a concept all the same, so that neither the next question nor
//! the end of the program loses them.

use std::io::ErrorKind;

use anyhow::Context;

use crate::concept::Concept;
use crate::scorer::Question;
use crate::teaching::{Lesson, Taken};

/// What fits in a concept's name, even if it grows in lower case.
const SUBJECT_BYTES: usize = 44;

pub struct Draft {
    subject: String,
    /// As in `draft 2: a car`. `None` while there is nothing to keep.
    pub name: Option<String>,
}

impl Draft {
    /// A draft that is asked again is carried on, and not copied.
    pub fn of(question: &Question) -> Self {
        let asked = question.name();
        let earlier = subject_of(asked).filter(|_| matches!(question, Question::Taught(_)));
        let subject = earlier.unwrap_or(asked);
        Self {
            subject: subject[..subject.floor_char_boundary(SUBJECT_BYTES)].trim().to_lowercase(),
            name: earlier.map(|_| asked.to_owned()),
        }
    }

    pub fn keep(&mut self, lesson: &Lesson) -> anyhow::Result<()> {
        if !lesson.has_verdicts() {
            return self.discard();
        }
        if let Some(name) = &self.name {
            return lesson.save(name, true);
        }
        for name in (1..).map(|number| format!("draft {number}: {}", self.subject)) {
            match lesson.save(&name, false) {
                Err(error) if error.is::<Taken>() => {}
                saved => return saved.map(|()| self.name = Some(name)),
            }
        }
        unreachable!("some number is free")
    }

    /// The concept takes the draft's place.
    pub fn save_as(&mut self, lesson: &Lesson, name: &str, replace: bool) -> anyhow::Result<()> {
        lesson.save(name, replace)?;
        let is_own_name = self.name.as_deref().map(Concept::path).transpose()? == Some(Concept::path(name)?);
        if is_own_name { Ok(()) } else { self.discard() }
    }

    fn discard(&mut self) -> anyhow::Result<()> {
        let Some(name) = self.name.take() else { return Ok(()) };
        match std::fs::remove_file(Concept::path(&name)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot delete {name:?}")),
        }
    }
}

fn subject_of(name: &str) -> Option<&str> {
    let (number, subject) = name.strip_prefix("draft ")?.split_once(": ")?;
    number.parse::<u32>().is_ok().then_some(subject)
}
