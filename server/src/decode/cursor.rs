//! A demuxer that knows which packet it is at.

use std::collections::VecDeque;

use ffmpeg_next::Packet;

use super::demux::Demuxer;
use crate::frame_table::{Deadline, DecodeError, FrameTable, PacketIndex, Place};
use crate::storage::Source;

/// Of the sound that comes before an entrance, this many packets are kept: some seconds.
const SOUND_AHEAD: usize = 512;

pub struct Cursor {
    pub demuxer: Demuxer,
    pub next: PacketIndex,
    /// That packet, if a seek has read it already.
    ahead: Option<Packet>,
    /// A stream whose packets are put in `heard` as they go by.
    sound: Option<usize>,
    pub heard: VecDeque<Packet>,
}

impl Cursor {
    pub fn at_start(demuxer: Demuxer, ahead: Option<Packet>) -> Self {
        Self { demuxer, next: PacketIndex(0), ahead, sound: None, heard: VecDeque::new() }
    }

    pub fn listen_to(&mut self, sound: Option<usize>) {
        let video = self.demuxer.stream().index();
        self.sound = sound;
        self.demuxer.read_only(|stream| stream == video || Some(stream) == sound);
    }

    /// Makes the packet of an entrance the next one.
    pub fn go_to(
        &mut self,
        source: &Source,
        table: &FrameTable,
        entrance: usize,
        deadline: &Deadline,
    ) -> Result<(), DecodeError> {
        let goal = table.entrances[entrance].packet;
        // Some demuxers land late, so the entrance before is tried too. Opening the file again always works.
        let landed = (entrance.saturating_sub(1)..=entrance).rev().any(|aim| self.seek(table, aim, goal));
        if !landed {
            let sound = self.sound;
            *self = Self::at_start(Demuxer::open(source)?, None);
            self.listen_to(sound);
        }
        while self.next < goal {
            deadline.check()?;
            self.read(&table.checksums)?;
            self.heard.drain(..self.heard.len().saturating_sub(SOUND_AHEAD));
        }
        Ok(())
    }

    /// Whether seeking to entrance `aim` led to an entrance no later than `goal`.
    fn seek(&mut self, table: &FrameTable, aim: usize, goal: PacketIndex) -> bool {
        self.heard.clear();
        if !self.demuxer.seek(table.entrances[aim].place) {
            return false;
        }
        let nearby = &table.entrances[aim.saturating_sub(2)..table.entrances.len().min(aim + 3)];
        let reach = nearby.last().map_or(0, |last| last.packet.0 - nearby[0].packet.0);
        for _ in 0..=reach {
            let Ok(Some(packet)) = self.read_unchecked() else { break };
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
    pub fn read(&mut self, checksums: &[u32]) -> Result<Option<Packet>, DecodeError> {
        let Some(expected) = checksums.get(self.next.0 as usize) else { return Ok(None) };
        let packet = if self.ahead.is_some() { self.ahead.take() } else { self.read_unchecked()? };
        let packet = packet.filter(|packet| self.demuxer.checksum(packet) == *expected);
        // The last packet of a file that is being written may have been cut short.
        if packet.is_none() && self.next.0 as usize + 1 < checksums.len() {
            return Err(DecodeError::Changed);
        }
        self.next.0 += 1;
        Ok(packet)
    }

    /// After this `next` means nothing.
    pub fn read_unchecked(&mut self) -> Result<Option<Packet>, DecodeError> {
        let (video, sound) = (self.demuxer.stream().index(), self.sound);
        loop {
            match self.demuxer.next_packet_of(|stream| stream == video || Some(stream) == sound)? {
                Some(packet) if packet.stream() != video => self.heard.push_back(packet),
                other => return Ok(other),
            }
        }
    }
}
