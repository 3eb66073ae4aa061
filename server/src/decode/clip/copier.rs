//! Puts a clip's pictures in the MP4 as they were recorded.

use ffmpeg_next::codec::{Id, Parameters};
use ffmpeg_next::packet::{Flags, side_data};
use ffmpeg_next::{Packet, ffi};
use framesift_proto::{FrameCount, FrameIndex};

use super::mp4::{self, Mp4};
use super::passage::{self, Passage, Role, Stamps};
use super::units::Syntax;
use super::{Method, Setback, proof};
use crate::clip::{Commission, Contents};
use crate::decode::cursor::Cursor;
use crate::decode::demux::Demuxer;
use crate::decode::reader::Reader;

/// H.264's High 4:4:4 Predictive.
const HIGH_444: i32 = 244;

pub struct Copier<'a> {
    commission: &'a Commission<'a>,
    passages: &'a [Passage<'a>],
    method: &'a Method,
    stamps: Vec<Vec<Option<Stamps>>>,
    /// Of the first file, which the MP4 takes for all.
    parameters: Parameters,
    syntax: Option<Syntax>,
    /// Of the file being read.
    own_syntax: Option<Syntax>,
    /// Its first packet, if pictures that come later need something of that.
    own_opening: Option<Packet>,
    frames: FrameCount,
    /// Only decoding can show that the copy is right.
    needs_proof: bool,
    /// Its parameters change, or some file starts at a keyframe that mentions pictures which are not there.
    troubles_browsers: bool,
}

impl<'a> Copier<'a> {
    pub fn new(
        commission: &'a Commission<'a>,
        passages: &'a [Passage<'a>],
        first: &Demuxer,
        method: &'a Method,
    ) -> Result<Self, Setback> {
        let mut parameters = first.stream().parameters().clone();
        let codec = parameters.id();
        if !mp4::holds(codec) {
            return Err(Setback::Uncopyable(format!("an MP4 cannot hold {}", codec.name())));
        }
        if passages.iter().any(|passage| passage.cut.table.orientation != passages[0].cut.table.orientation) {
            return Err(Setback::Uncopyable("its files are not all the same way up".to_owned()));
        }
        // SAFETY: the stream is alive, and the parameters are a copy of our own.
        unsafe {
            let stated = (*first.stream().as_ptr()).sample_aspect_ratio;
            if stated.num > 0 && stated.den > 0 {
                (*parameters.as_mut_ptr()).sample_aspect_ratio = stated;
            }
        }
        let stamps = passage::stamps(passages);
        // The muxer's edit list would hide pictures that are shown before the first one to be decoded.
        let starts_late = stamps[0].iter().flatten().next().is_some_and(|first| first.pts > 0);
        Ok(Self {
            needs_proof: starts_late || method.runs_up || !passages.iter().all(|passage| passage.is_plain),
            syntax: Syntax::of(codec, mp4::setup(&parameters)),
            troubles_browsers: method.repeats_parameters,
            own_syntax: None,
            own_opening: None,
            frames: FrameCount(0),
            commission,
            passages,
            method,
            stamps,
            parameters,
        })
    }

    pub fn parameters(&self) -> Parameters {
        self.parameters.clone()
    }

    pub fn start_file(&mut self, at: usize, cursor: &mut Cursor) -> Result<(), Setback> {
        let (own, passage) = (cursor.demuxer.stream().parameters(), &self.passages[at]);
        if own.id() != self.parameters.id() {
            let [first, later] = [self.parameters.id(), own.id()].map(|codec| codec.name());
            return Err(Setback::Uncopyable(format!("its files change from {first} to {later}")));
        }
        self.take_setup(mp4::setup(&own))?;
        // As the `Reader` says, old builds of x264 are made up for only by their signature.
        let is_444 = own.id() == Id::H264 && mp4::fields(&own).profile == HIGH_444;
        let skips_signature = is_444 && passage.packets().start > 0;
        self.own_opening = if skips_signature { cursor.read(&passage.cut.table.checksums)? } else { None };
        Ok(())
    }

    fn take_setup(&mut self, setup: &[u8]) -> Result<(), Setback> {
        self.own_syntax = Syntax::of(self.parameters.id(), setup);
        match self.syntax.as_ref().zip(self.own_syntax.as_ref()) {
            Some((first, own)) if first != own && !self.method.repeats_parameters => {
                Err(Setback::ParametersChange)
            }
            None if setup != mp4::setup(&self.parameters) => {
                Err(Setback::Uncopyable("its files were encoded with different settings".to_owned()))
            }
            _ => Ok(()),
        }
    }

    /// `packet` is so far from the entrance of the passage `at`.
    pub fn add(&mut self, at: usize, offset: usize, packet: Packet, mp4: &mut Mp4) -> Result<(), Setback> {
        if let Some(setup) = packet.side_data().find(|data| data.kind() == side_data::Type::NewExtraData) {
            self.take_setup(setup.data())?;
        }
        let Some(Stamps { pts, dts, duration }) = self.stamps[at][offset] else { return Ok(()) };
        let (passage, role) = (&self.passages[at], self.passages[at].roles[offset]);
        // A player would start at a keyframe that ends a run-up, and show nothing for a while.
        let is_key = offset == 0 || (packet.is_key() && matches!(role, Role::Shows(_)) && pts > 0);
        let rewritten = self.rewritten(at, offset, is_key, packet.data().unwrap_or_default())?;
        let mut packet = rewritten.map_or(packet, |data| Packet::copy(&data));
        self.troubles_browsers |= is_key && self.holds(&packet, Syntax::is_overruled_by);
        if offset == 0 && self.holds(&packet, Syntax::is_open) {
            self.troubles_browsers = true;
            self.needs_proof |= at > 0;
            if at == 0 && passage.entrance > 0 && !self.method.runs_up && !self.starts_at_once(passage)? {
                return Err(Setback::NeedsRunUp);
            }
        }
        packet.set_flags(if is_key { Flags::KEY } else { Flags::empty() });
        packet.set_pts(Some(pts));
        packet.set_dts(Some(dts));
        packet.set_duration(duration);
        self.frames.0 += u64::from(matches!(role, Role::Shows(_)));
        mp4.add_picture(packet)
    }

    /// `None` if it can stay as it is, as nearly all can.
    fn rewritten(
        &self,
        at: usize,
        offset: usize,
        is_key: bool,
        data: &[u8],
    ) -> Result<Option<Vec<u8>>, Setback> {
        let Some((syntax, own)) = self.syntax.as_ref().zip(self.own_syntax.as_ref()) else { return Ok(None) };
        if offset > 0 && !self.method.repeats_parameters {
            return Ok(None);
        }
        let (mut units, spliced): (_, Vec<_>);
        units = own.split(data);
        let as_recorded = units.clone();
        if offset == 0 && at > 0 {
            spliced = units.iter().map(|unit| own.spliced(unit)).collect();
            units = spliced.iter().map(Vec::as_slice).collect();
        }
        if let Some(opening) = self.own_opening.as_ref().and_then(Packet::data).filter(|_| offset == 0) {
            own.prepend(&mut units, own.signatures(&own.split(opening)));
        }
        // At every keyframe, since a player may come to any from anywhere.
        if is_key && self.method.repeats_parameters {
            own.add_sets(&mut units);
        }
        if syntax == own && units == as_recorded {
            return Ok(None);
        }
        syntax
            .join(&units)
            .map(Some)
            .ok_or_else(|| Setback::Uncopyable("its files are packed differently".to_owned()))
    }

    fn holds(&self, written: &Packet, test: fn(&Syntax, &[&[u8]]) -> bool) -> bool {
        self.syntax
            .as_ref()
            .is_some_and(|syntax| test(syntax, &syntax.split(written.data().unwrap_or_default())))
    }

    fn starts_at_once(&self, Passage { cut, frames, .. }: &Passage) -> Result<bool, Setback> {
        let first = FrameIndex(frames.start as u64);
        Ok(Reader::open(&cut.source)?
            .read_on(&cut.source, &cut.table, first, self.commission.deadline)?
            .is_some())
    }

    pub fn finish(self, mp4: Mp4) -> Result<Contents, Setback> {
        let table = &self.passages[0].cut.table;
        mp4.finish(table.orientation)?;
        if self.needs_proof && !proof::decodes_alike(self.commission, self.passages)? {
            return Err(Setback::Uncopyable("a copy would not decode to the same pictures".to_owned()));
        }
        let (codec, format) = (self.parameters.id(), mp4::fields(&self.parameters).format);
        let usual = [ffi::AVPixelFormat::AV_PIX_FMT_YUV420P, ffi::AVPixelFormat::AV_PIX_FMT_YUVJ420P];
        let is_usual = codec == Id::H264 && usual.iter().any(|usual| *usual as i32 == format);
        Ok(Contents {
            plays_in_browsers: is_usual && !self.troubles_browsers,
            ..Contents::silent(self.commission.reel, self.frames, table.size, codec.name())
        })
    }
}
