//! A demuxer and decoder that know which packet they are at.

use ffmpeg_next::codec::profile::{H264, Profile};
use ffmpeg_next::{Discard, Error, Packet, Stream, decoder, frame};
use framesift_proto::FrameIndex;

use super::MAX_DELAY;
use super::demux::Demuxer;
use crate::frame_table::{Deadline, DecodeError, FrameTable, PacketIndex, Place};
use crate::storage::Source;

/// This close to its keyframe, a picture is drained from the decoder instead of being pushed out by
/// further packets. That forgets the position, which is cheap to reach again.
const DRAIN_WITHIN: u32 = 4;

pub struct Reader {
    demuxer: Demuxer,
    decoder: decoder::Video,
    /// The next packet for the decoder.
    next: PacketIndex,
    /// That packet, if a seek has read it already.
    ahead: Option<Packet>,
    /// The packet of the last picture that came out.
    last_out: Option<PacketIndex>,
    /// The frame that was asked for last. No later one has been skipped, or has come out yet.
    last_frame: Option<FrameIndex>,
    /// The entrance by which the decoder came to `next`, while it can go on from there.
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
            demuxer,
            decoder,
            next: PacketIndex(0),
            ahead,
            last_out: None,
            last_frame: None,
            entered: Some(0),
            met_damage: false,
        })
    }

    pub fn stream(&self) -> Stream<'_> {
        self.demuxer.stream()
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
        let on_the_way = self.entered? <= entrance && table.entrances[entrance].packet <= self.next;
        let is_ahead = self
            .last_frame
            .map_or(self.next.0 == 0, |last| last < frame && table.packet_of(last) != table.packet_of(frame));
        let is_sound = !self.met_damage || self.entered == Some(entrance);
        (on_the_way && is_ahead && is_sound).then(|| table.packet_of(frame).0.saturating_sub(self.next.0))
    }

    pub fn picture(
        &mut self,
        source: &Source,
        table: &FrameTable,
        frame: FrameIndex,
        deadline: &Deadline,
    ) -> Result<frame::Video, DecodeError> {
        let entrance = table.entrance_for(frame);
        self.demuxer.expect(table.packet_of(frame));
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
        while self.next.0 <= target.0.saturating_add(MAX_DELAY) {
            deadline.check()?;
            match self.receive() {
                Received::Picture(packet, picture) if packet == target && earlier == 0 => {
                    return Ok(Some(picture));
                }
                Received::Picture(packet, _) => earlier -= usize::from(packet == target),
                Received::Hungry if drain && self.next > target => self.finish(),
                Received::Hungry => {
                    // Later frames stay in the decoder, for whoever reads on.
                    let to_come = table.packets[frame.0 as usize..]
                        .iter()
                        .take(MAX_DELAY as usize)
                        .any(|packet| *packet == self.next);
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
        let goal = table.entrances[entrance].packet;
        // Old builds of x264 wrote 4:4:4 wrongly. libav makes up for that only once it has seen their
        // version, which is in the first packet alone.
        if self.next.0 == 0 && self.decoder.profile() == Profile::H264(H264::High444Predictive) {
            self.feed(&table.checksums)?;
        }
        // Some demuxers land late, so the entrance before is tried too. Opening the file again always works.
        let landed = (entrance.saturating_sub(1)..=entrance).rev().any(|aim| self.seek(table, aim, goal));
        if !landed {
            (self.demuxer, self.next, self.ahead) = (Demuxer::open(source)?, PacketIndex(0), None);
        }
        self.decoder.flush();
        while self.next < goal {
            deadline.check()?;
            self.read(&table.checksums)?;
        }
        (self.entered, self.last_out, self.met_damage) = (Some(entrance), None, false);
        Ok(())
    }

    /// Whether seeking to entrance `aim` led to an entrance no later than `goal`.
    fn seek(&mut self, table: &FrameTable, aim: usize, goal: PacketIndex) -> bool {
        if !self.demuxer.seek(table.entrances[aim].place) {
            return false;
        }
        let nearby = &table.entrances[aim.saturating_sub(2)..table.entrances.len().min(aim + 3)];
        let reach = nearby.last().map_or(0, |last| last.packet.0 - nearby[0].packet.0);
        for _ in 0..=reach {
            let Ok(Some(packet)) = self.demuxer.next_packet() else { break };
            let (place, checksum) = (Place::of(&packet), self.demuxer.checksum(&packet));
            if let Some(found) = nearby
                .iter()
                .find(|it| it.place.is_same(place) && table.checksums[it.packet.0 as usize] == checksum)
            {
                (self.next, self.ahead) = (found.packet, Some(packet));
                return found.packet <= goal;
            }
        }
        false
    }

    /// The next packet, which must be the one that was indexed. `None` after the last of those.
    fn read(&mut self, checksums: &[u32]) -> Result<Option<Packet>, DecodeError> {
        let Some(expected) = checksums.get(self.next.0 as usize) else { return Ok(None) };
        let packet = if self.ahead.is_some() { self.ahead.take() } else { self.demuxer.next_packet()? };
        let mut packet = packet.filter(|packet| self.demuxer.checksum(packet) == *expected);
        // The last packet of a file that is being written may have been cut short.
        if packet.is_none() && self.next.0 as usize + 1 < checksums.len() {
            return Err(DecodeError::Changed);
        }
        if let Some(packet) = &mut packet {
            packet.set_pts(Some(self.next.0.into()));
            packet.set_dts(None);
        }
        self.next.0 += 1;
        Ok(packet)
    }

    fn feed(&mut self, checksums: &[u32]) -> Result<(), DecodeError> {
        match self.read(checksums)? {
            Some(packet) => self.met_damage |= self.decoder.send_packet(&packet).is_err(),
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
                let packet =
                    named.filter(|packet| *packet < self.next).or(self.last_out).unwrap_or(PacketIndex(0));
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
