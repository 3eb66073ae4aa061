//! Some bytes of a clip on their way out. They were charged beforehand, and those that never leave are refunded.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use framesift_proto::{ByteCount, Problem, ProblemKind};
use jiff::civil::Date;

use crate::clip::Clip;
use crate::ledger::{Item, Ledger};
use crate::listener::Line;

/// What is given to the connection counts as sent.
const PIECE: u64 = 1 << 16;

pub struct Download {
    pub clip: Arc<Clip>,
    pub unsent: Range<u64>,
    pub item: Item,
    /// On which it was charged.
    pub day: Date,
    pub ledger: Ledger,
    pub line: Line,
}

impl Download {
    pub fn body(self) -> Body {
        Body::from_stream(futures_util::stream::try_unfold(self, async |mut download| {
            let Range { start, end } = download.unsent;
            if start == end {
                return io::Result::Ok(None);
            }
            let (clip, end) = (download.clip.clone(), end.min(start + PIECE));
            let piece = tokio::task::spawn_blocking(move || clip.read(start..end)).await??;
            download.unsent.start = end;
            download.line.is_in_use();
            Ok(Some((piece, download)))
        }))
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        if let bytes @ ByteCount(1..) = ByteCount(self.unsent.end - self.unsent.start) {
            self.line.was_spared(bytes);
            self.ledger.refund(self.item.clone(), self.day, bytes);
        }
    }
}

/// RFC 9110, 14.1.2. It would let a server ignore what it cannot follow, but then the client pays for the whole.
pub fn range(header: &str, ByteCount(size): ByteCount) -> Result<Range<u64>, Problem> {
    let parse = || {
        let (unit, range) = header.split_once('=')?;
        let range = match range.trim().split_once('-').filter(|_| unit.eq_ignore_ascii_case("bytes"))? {
            ("", last) => size.saturating_sub(last.parse().ok()?)..size,
            (first, "") => first.parse().ok()?..size,
            (first, last) => first.parse().ok()?..last.parse::<u64>().ok()?.saturating_add(1).min(size),
        };
        Some(range).filter(|range| !range.is_empty())
    };
    parse().ok_or_else(|| {
        ProblemKind::BadRange.because(format!("{header:?} is not one range within {size} bytes"))
    })
}
