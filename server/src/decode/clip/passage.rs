//! Which packets of each file a clip takes, and when each is decoded and shown. Free of IO.

use std::ops::Range;

use framesift_proto::{FrameIndex, Seconds};

use crate::clip::Cut;
use crate::decode::MAX_DELAY;

/// A second of the clip's pictures.
pub const TICKS: i32 = 90_000;
/// An edit list hides a few packets between those that it shows. Where more have no frame, they are parts of one.
const MOST_HIDDEN_BETWEEN: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Exact,
    /// Back to a keyframe, and on until no picture is missing among those that have been decoded. A keyframe
    /// that only starts a gradual refresh needs a run-up from the one before.
    WholeGroups {
        runs_up: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Shows(usize),
    /// Its picture comes before the clip's, or cannot be decoded.
    Before,
    After,
    /// The second field of the picture before it.
    Rest,
}

/// One file's part in a clip.
pub struct Passage<'a> {
    pub cut: &'a Cut,
    pub entrance: usize,
    pub frames: Range<usize>,
    /// In the clip.
    pub start: Seconds,
    /// For each packet from the entrance on.
    pub roles: Vec<Role>,
    /// Each of those packets is one frame of the file.
    pub is_plain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamps {
    pub pts: i64,
    pub dts: i64,
    pub duration: i64,
}

/// End to start, so that gaps between files are left out.
pub fn lay_out(cuts: &[Cut], reach: Reach) -> Vec<Passage<'_>> {
    let mut passages: Vec<Passage> = Vec::new();
    for cut in cuts {
        let is_later = !passages.is_empty() && reach != Reach::Exact;
        let reach = if is_later { Reach::WholeGroups { runs_up: false } } else { reach };
        passages.push(Passage::new(cut, reach, passages.last().map_or(Seconds(0.0), Passage::end)));
    }
    passages
}

impl<'a> Passage<'a> {
    fn new(cut: &'a Cut, reach: Reach, start: Seconds) -> Self {
        let (table, mut frames) = (&cut.table, cut.frames.clone());
        let mut entrance = table.entrance_for(FrameIndex(frames.start as u64));
        let last_packet = |frames: Range<usize>| table.packets[frames].iter().max().map_or(0, |last| last.0);
        let mut last = last_packet(frames.clone());
        if let Reach::WholeGroups { runs_up } = reach {
            frames.start = frames.start.min(table.entrances[entrance].first_frame.0 as usize);
            entrance = entrance.saturating_sub(runs_up.into());
            last = last_packet(frames.clone());
            let ahead = |end: usize| table.packets[end..].iter().take(MAX_DELAY as usize);
            while let Some(more) = ahead(frames.end).rposition(|packet| packet.0 <= last) {
                last = last.max(last_packet(frames.end..frames.end + more + 1));
                frames.end += more + 1;
            }
        }

        let (lowest, highest) =
            (table.packets.iter().min().map_or(0, |it| it.0), last_packet(0..table.packets.len()));
        let frameless = ((highest - lowest) as usize + 1).saturating_sub(table.packets.len());
        let has_fields = frameless > MOST_HIDDEN_BETWEEN.min(table.packets.len() / 2);
        let first = table.entrances[entrance].packet.0;
        let takes_second_field = has_fields && !table.packets.iter().any(|packet| packet.0 == last + 1);
        let end = (last + 1 + u32::from(takes_second_field)).min(table.checksums.len() as u32);

        let mut roles = vec![None; (end - first) as usize];
        let mut is_plain = true;
        for (frame, packet) in table.packets.iter().enumerate().filter(|(_, it)| (first..end).contains(&it.0))
        {
            let role = match frame {
                _ if frame < frames.start => Role::Before,
                _ if frame >= frames.end => Role::After,
                _ => Role::Shows(frame),
            };
            is_plain &= roles[(packet.0 - first) as usize].replace(role).is_none();
        }
        is_plain &= roles.iter().all(Option::is_some);
        let mut previous = Role::Before;
        let roles = (first..).zip(roles).map(|(packet, role)| {
            previous = role.unwrap_or(match previous {
                Role::Shows(_) if has_fields => Role::Rest,
                _ if has_fields || packet <= lowest.midpoint(highest) => Role::Before,
                _ => Role::After,
            });
            previous
        });
        Self { cut, entrance, frames, start, roles: roles.collect(), is_plain }
    }

    pub fn packets(&self) -> Range<u32> {
        let first = self.cut.table.entrances[self.entrance].packet.0;
        first..first + self.roles.len() as u32
    }

    /// In the clip.
    pub fn time_of(&self, frame: usize) -> Seconds {
        self.start + (self.cut.table.times[frame] - self.cut.table.times[self.frames.start])
    }

    pub fn end(&self) -> Seconds {
        self.time_of(self.frames.end)
    }
}

pub fn ticks(time: Seconds) -> i64 {
    (time.0 * f64::from(TICKS)).round() as i64
}

/// For each packet of each passage. The source's own may be missing, or start again. An edit list hides what is
/// shown before 0 or at the very end. It can hide nothing in between, so there such a packet is left out.
pub fn stamps(passages: &[Passage]) -> Vec<Vec<Option<Stamps>>> {
    let end = passages.last().map_or(0, |last| ticks(last.end()));
    let step = (end / passages.iter().map(|passage| passage.frames.len() as i64).sum::<i64>()).max(1);
    let mut before = passages[0].roles.iter().filter(|role| **role == Role::Before).count() as i64 + 1;
    let (mut all, mut previous) = (Vec::new(), 0);
    for (at, passage) in passages.iter().enumerate() {
        let each = passage.roles.iter().map(|role| {
            let (pts, duration) = match *role {
                Role::Shows(frame) => {
                    let [from, to] = [frame, frame + 1].map(|frame| ticks(passage.time_of(frame)));
                    (from, to - from)
                }
                Role::Before if at == 0 => {
                    before -= 1;
                    (-before * step, step)
                }
                Role::After if at + 1 == passages.len() => (end, 0),
                Role::Rest => (previous + 1, 1),
                Role::Before | Role::After => return None,
            };
            previous = pts;
            Some(Stamps { pts, dts: 0, duration })
        });
        all.push(each.collect::<Vec<_>>());
    }

    // Decoding keeps the pace of showing, as many pictures ahead as any is held back.
    let mut written: Vec<&mut Stamps> = all.iter_mut().flatten().flatten().collect();
    let mut shown: Vec<(i64, usize)> = written.iter().enumerate().map(|(at, it)| (it.pts, at)).collect();
    shown.sort_unstable();
    let ahead = shown.iter().enumerate().map(|(rank, (_, at))| at.saturating_sub(rank)).max().unwrap_or(0);
    let mut later = i64::MAX;
    for (at, stamps) in written.iter_mut().enumerate().rev() {
        let due = at
            .checked_sub(ahead)
            .map_or(shown[0].0 - (ahead - at.min(ahead)) as i64 * step, |at| shown[at].0);
        later = due.min(later - 1);
        stamps.dts = later;
    }
    all
}
