//! A demuxer and decoder that know which packet they are at.

use ffmpeg_next::codec::profile::{H264, Profile};
use ffmpeg_next::{Discard, Error, Packet, Stream, decoder, frame};
use framesift_proto::FrameIndex;

use super::MAX_DELAY;
use super::cursor::Cursor;
use super::demux::Demuxer;
use crate::frame_table::{Deadline, DecodeError, FrameTable, PacketIndex, Place};
use crate::storage::Source;

/// This close to its keyframe, a picture is drained from the decoder instead of being pushed out by
/// further packets. That forgets the position, which is cheap to reach again.
const DRAIN_WITHIN: u32 = 4;

pub struct Reader {
    cursor: Cursor,
    decoder: decoder::Video,
    /// The packet of the last picture that came out.
    last_out: Option<PacketIndex>,
    /// The frame that was asked for last. No later one has been skipped, or has come out yet.
    last_frame: Option<FrameIndex>,
    /// The entrance by which the decoder came to the cursor, while it can go on from there.
    entered: Option<usize>,
    /// A packet was refused, or a picture concealed, since that entrance.
    met_damage: bool,
}

impl Reader {
    pub fn open(source: &Source) -> Result<Self, DecodeError> {
        Self::at_start(Demuxer::open(source)?, None)
    }

    /// Takes over a demuxer that has been read, given its first packet's place and checksum.
    pub fn rewound(
        mut demuxer: Demuxer,
        source: &Source,
        start: Place,
        expected: u32,
    ) -> Result<Self, DecodeError> {
        let first = if demuxer.seek(start) { demuxer.next_packet()? } else { None };
        match first.filter(|first| Place::of(first) == start && demuxer.checksum(first) == expected) {
            Some(first) => Self::at_start(demuxer, Some(first)),
            None => Self::open(source),
        }
    }

    fn at_start(demuxer: Demuxer, ahead: Option<Packet>) -> Result<Self, DecodeError> {
        let decoder = demuxer.decoder()?;
        Ok(Self {
            cursor: Cursor::at_start(demuxer, ahead),
            decoder,
            last_out: None,
            last_frame: None,
            entered: Some(0),
            met_damage: false,
        })
    }

    pub fn stream(&self) -> Stream<'_> {
        self.cursor.demuxer.stream()
    }

    pub fn reorders(&self) -> bool {
        self.decoder.has_b_frames()
    }

    /// The next picture of a straight decode of the packets that have these checksums.
    pub fn next_picture(
        &mut self,
        checksums: &[u32],
        deadline: &Deadline,
    ) -> Result<Option<(PacketIndex, frame::Video)>, DecodeError> {
        loop {
            deadline.check()?;
            match self.receive() {
                Received::Picture(packet, picture) => return Ok(Some((packet, picture))),
                Received::Hungry => self.feed(checksums)?,
                Received::Ended => return Ok(None),
            }
        }
    }

    /// How many packets lie between here and `frame`, if going on from here is no worse than seeking.
    pub fn distance_to(&self, table: &FrameTable, frame: FrameIndex) -> Option<u32> {
        let entrance = table.entrance_for(frame);
        let on_the_way = self.entered? <= entrance && table.entrances[entrance].packet <= self.cursor.next;
        let is_ahead = self.last_frame.map_or(self.cursor.next.0 == 0, |last| {
            last < frame && table.packet_of(last) != table.packet_of(frame)
        });
        let is_sound = !self.met_damage || self.entered == Some(entrance);
        (on_the_way && is_ahead && is_sound)
            .then(|| table.packet_of(frame).0.saturating_sub(self.cursor.next.0))
    }

    pub fn picture(
        &mut self,
        source: &Source,
        table: &FrameTable,
        frame: FrameIndex,
        deadline: &Deadline,
    ) -> Result<frame::Video, DecodeError> {
        let entrance = table.entrance_for(frame);
        self.cursor.demuxer.expect(table.packet_of(frame));
        if self.distance_to(table, frame).is_none() {
            self.enter(source, table, entrance, deadline)?;
        }
        let mut picture = self.decode_until(table, frame, Haste::SkipAndDrain, deadline)?;
        if picture.is_none() || self.met_damage {
            // A keyframe may only begin a gradual refresh, and damage is concealed with earlier
            // pictures. So do as a straight decode does, from further back and skipping nothing.
            self.enter(source, table, entrance.saturating_sub(1), deadline)?;
            picture = self.decode_until(table, frame, Haste::None, deadline)?;
        }
        self.last_frame = picture.as_ref().map(|_| frame);
        picture.filter(|picture| !is_damaged(picture)).ok_or(DecodeError::Damaged)
    }

    /// For a pass through the file: damage is concealed, and nothing is decoded twice. `None` if the picture does not come.
    pub fn read_on(
        &mut self,
        source: &Source,
        table: &FrameTable,
        frame: FrameIndex,
        deadline: &Deadline,
    ) -> Result<Option<frame::Video>, DecodeError> {
        if self.distance_to(table, frame).is_none() {
            self.enter(source, table, table.entrance_for(frame), deadline)?;
        }
        let picture = self.decode_until(table, frame, Haste::Skip, deadline)?;
        self.last_frame = picture.as_ref().map(|_| frame);
        Ok(picture)
    }

    /// For each frame in turn: the same, but a keyframe that is not enough is come to from further back.
    pub fn in_turn(
        &mut self,
        source: &Source,
        table: &FrameTable,
        frame: FrameIndex,
        deadline: &Deadline,
    ) -> Result<Option<frame::Video>, DecodeError> {
        match self.read_on(source, table, frame, deadline)? {
            None => match self.picture(source, table, frame, deadline) {
                Err(DecodeError::Damaged) => Ok(None),
                picture => picture.map(Some),
            },
            picture => Ok(picture),
        }
    }

    fn decode_until(
        &mut self,
        table: &FrameTable,
        frame: FrameIndex,
        haste: Haste,
        deadline: &Deadline,
    ) -> Result<Option<frame::Video>, DecodeError> {
        let target = table.packet_of(frame);
        // A packet seldom holds several pictures.
        let mut earlier =
            table.packets[..frame.0 as usize].iter().rev().take_while(|packet| **packet == target).count();
        let hurry = table.may_skip && haste != Haste::None;
        let drain =
            hurry && haste == Haste::SkipAndDrain && self.reorders() && table.depth_of(frame) < DRAIN_WITHIN;
        while self.cursor.next.0 <= target.0.saturating_add(MAX_DELAY) {
            deadline.check()?;
            match self.receive() {
                Received::Picture(packet, picture) if packet == target && earlier == 0 => {
                    return Ok(Some(picture));
                }
                Received::Picture(packet, _) => earlier -= usize::from(packet == target),
                Received::Hungry if drain && self.cursor.next > target => self.finish(),
                Received::Hungry => {
                    // Later frames stay in the decoder, for whoever reads on.
                    let to_come = table.packets[frame.0 as usize..]
                        .iter()
                        .take(MAX_DELAY as usize)
                        .any(|packet| *packet == self.cursor.next);
                    self.decoder.skip_frame(if hurry && !to_come {
                        Discard::NonReference
                    } else {
                        Discard::Default
                    });
                    self.feed(&table.checksums)?;
                }
                Received::Ended => break,
            }
        }
        Ok(None)
    }

    /// Makes the packet of an entrance the next one.
    fn enter(
        &mut self,
        source: &Source,
        table: &FrameTable,
        entrance: usize,
        deadline: &Deadline,
    ) -> Result<(), DecodeError> {
        // Old builds of x264 wrote 4:4:4 wrongly. libav makes up for that only once it has seen their
        // version, which is in the first packet alone.
        if self.cursor.next.0 == 0 && self.decoder.profile() == Profile::H264(H264::High444Predictive) {
            self.feed(&table.checksums)?;
        }
        self.cursor.go_to(source, table, entrance, deadline)?;
        self.decoder.flush();
        (self.entered, self.last_out, self.met_damage) = (Some(entrance), None, false);
        Ok(())
    }

    fn feed(&mut self, checksums: &[u32]) -> Result<(), DecodeError> {
        let number = self.cursor.next;
        match self.cursor.read(checksums)? {
            Some(mut packet) => {
                packet.set_pts(Some(number.0.into()));
                packet.set_dts(None);
                self.met_damage |= self.decoder.send_packet(&packet).is_err();
            }
            None => self.finish(),
        }
        Ok(())
    }

    fn finish(&mut self) {
        self.entered = None;
        self.decoder.send_eof().ok();
    }

    fn receive(&mut self) -> Received {
        let mut picture = frame::Video::empty();
        match self.decoder.receive_frame(&mut picture) {
            Ok(()) => {
                self.met_damage |= is_damaged(&picture);
                let named = picture.pts().and_then(|number| u32::try_from(number).ok()).map(PacketIndex);
                // A picture that names no packet repeats the one before it.
                let packet = named
                    .filter(|packet| *packet < self.cursor.next)
                    .or(self.last_out)
                    .unwrap_or(PacketIndex(0));
                self.last_out = Some(packet);
                Received::Picture(packet, picture)
            }
            Err(_) if self.entered.is_none() => Received::Ended,
            Err(error) => {
                self.met_damage |= error != Error::Other { errno: libc::EAGAIN };
                Received::Hungry
            }
        }
    }
}

/// What may be left out on the way to a picture, in a file that allows it.
#[derive(Clone, Copy, PartialEq)]
enum Haste {
    None,
    /// Pictures that nothing refers to.
    Skip,
    /// And the packets after it, as `DRAIN_WITHIN` says.
    SkipAndDrain,
}

enum Received {
    Picture(PacketIndex, frame::Video),
    Hungry,
    Ended,
}

fn is_damaged(picture: &frame::Video) -> bool {
    picture.is_corrupt() || picture.has_decode_errors()
}
