//! The NAL units of H.264 and HEVC, as far as joining files needs them. Free of IO.

use ffmpeg_next::codec::Id;

const START_CODE: &[u8] = &[0, 0, 1];
/// H.264, table 7-1.
const H264_IDR: u8 = 5;
const H264_SEI: u8 = 6;
const H264_SPS: u8 = 7;
const H264_DELIMITER: u8 = 9;
/// H.265, table 7-1.
const HEVC_BLA: u8 = 16;
const HEVC_CRA: u8 = 21;
const HEVC_SPS: u8 = 33;
const HEVC_DELIMITER: u8 = 35;

/// How a stream's packets are divided, and the parameter sets that its container holds apart from them.
#[derive(Clone, Debug, PartialEq)]
pub struct Syntax {
    is_hevc: bool,
    /// So many bytes give each unit's length. Without them, start codes come between units.
    length_bytes: Option<usize>,
    sets: Vec<Vec<u8>>,
}

impl Syntax {
    /// `setup` is libav's extradata: units with start codes, or a record of ISO 14496-15, 5.3.3 or 8.3.3.
    pub fn of(codec: Id, setup: &[u8]) -> Option<Self> {
        let is_hevc = Some(codec == Id::HEVC).filter(|is_hevc| *is_hevc || codec == Id::H264)?;
        let mut syntax = Self { is_hevc, length_bytes: None, sets: Vec::new() };
        if setup.is_empty() || setup.starts_with(START_CODE) || setup.starts_with(&[0, 0, 0, 1]) {
            syntax.sets = syntax.split(setup).into_iter().map(<[u8]>::to_vec).collect();
            return Some(syntax);
        }
        let mut rest = setup.get(if is_hevc { 21 } else { 4 }..)?;
        syntax.length_bytes = Some((number(&mut rest, 1)? & 3) + 1);
        for array in 0..if is_hevc { number(&mut rest, 1)? } else { 2 } {
            let count = match (is_hevc, array) {
                (true, _) => number(&mut rest, 3)? & 0xffff,
                (false, 0) => number(&mut rest, 1)? & 0x1f,
                (false, _) => number(&mut rest, 1)?,
            };
            for _ in 0..count {
                syntax.sets.push(unit(&mut rest, 2)?.to_vec());
            }
        }
        // x265 adds a note of its options, which no decoder needs.
        syntax
            .sets
            .retain(|set| !is_hevc || set.first().is_some_and(|header| header >> 1 & 0x3f <= HEVC_SPS + 1));
        Some(syntax)
    }

    pub fn split<'a>(&self, mut packet: &'a [u8]) -> Vec<&'a [u8]> {
        let next = || match self.length_bytes {
            Some(bytes) => unit(&mut packet, bytes),
            None => {
                let find = |bytes: &[u8]| bytes.windows(3).position(|three| three == START_CODE);
                let from = &packet[find(packet)? + 3..];
                let found;
                (found, packet) = from.split_at(find(from).unwrap_or(from.len()));
                Some(&found[..found.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)])
            }
        };
        std::iter::from_fn(next).filter(|unit| !unit.is_empty()).collect()
    }

    /// `None` if a unit is too long to say so.
    pub fn join(&self, units: &[&[u8]]) -> Option<Vec<u8>> {
        let mut packet = Vec::new();
        for unit in units {
            let length = (unit.len() as u64).to_be_bytes();
            match self.length_bytes.map(|bytes| length.split_at(8 - bytes)) {
                Some((lost, _)) if lost.iter().any(|byte| *byte != 0) => return None,
                Some((_, length)) => packet.extend(length),
                None => packet.extend([0, 0, 0, 1]),
            }
            packet.extend(*unit);
        }
        Some(packet)
    }

    /// Gives a keyframe the parameter sets, unless it has its own.
    pub fn add_sets<'a>(&'a self, units: &mut Vec<&'a [u8]>) {
        if !self.has(units, H264_SPS, HEVC_SPS) {
            self.prepend(units, self.sets.iter().map(Vec::as_slice));
        }
    }

    /// Whether a picture brings other sequence parameters than the container's, as for another size or pixel format.
    pub fn is_overruled_by(&self, units: &[&[u8]]) -> bool {
        units
            .iter()
            .any(|unit| self.has(&[unit], H264_SPS, HEVC_SPS) && !self.sets.iter().any(|set| set == unit))
    }

    /// A delimiter stays first.
    pub fn prepend<'a>(&self, units: &mut Vec<&'a [u8]>, more: impl IntoIterator<Item = &'a [u8]>) {
        let at = usize::from(self.has(&units[..units.len().min(1)], H264_DELIMITER, HEVC_DELIMITER));
        units.splice(at..at, more);
    }

    /// Whether this is an H.264 picture that does not make a decoder forget all before it.
    pub fn is_open(&self, units: &[&[u8]]) -> bool {
        !self.is_hevc && !units.iter().any(|unit| self.kind(unit) == H264_IDR)
    }

    /// The units in which x264 names its version.
    pub fn signatures<'a>(&self, units: &[&'a [u8]]) -> Vec<&'a [u8]> {
        let is_signed = |unit: &[u8]| unit.windows(4).any(|word| word == b"x264");
        units.iter().copied().filter(|unit| self.kind(unit) == H264_SEI && is_signed(unit)).collect()
    }

    /// Marks an open keyframe of HEVC as following other pictures than it was coded after (H.265, 3.15).
    pub fn spliced(&self, unit: &[u8]) -> Vec<u8> {
        let mut unit = unit.to_vec();
        if self.is_hevc && self.kind(&unit) == HEVC_CRA {
            unit[0] = unit[0] & 0x81 | HEVC_BLA << 1;
        }
        unit
    }

    fn has(&self, units: &[&[u8]], in_h264: u8, in_hevc: u8) -> bool {
        units.iter().any(|unit| self.kind(unit) == if self.is_hevc { in_hevc } else { in_h264 })
    }

    fn kind(&self, unit: &[u8]) -> u8 {
        unit.first().map_or(0, |header| if self.is_hevc { header >> 1 & 0x3f } else { header & 0x1f })
    }
}

fn number(rest: &mut &[u8], bytes: usize) -> Option<usize> {
    Some(rest.split_off(..bytes)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}

fn unit<'a>(rest: &mut &'a [u8], length_bytes: usize) -> Option<&'a [u8]> {
    let length = number(rest, length_bytes)?;
    rest.split_off(..length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_units() {
        let record: &[u8] = &[1, 100, 0, 10, 0xff, 0xe1, 0, 2, 0x67, 1, 1, 0, 2, 0x68, 2];
        framesift_tests::fuzz::run(&[record, &[0, 0, 0, 1, 0x67, 1, 0, 0, 1, 0x68, 2]], |bytes| {
            for syntax in [Id::H264, Id::HEVC].into_iter().filter_map(|codec| Syntax::of(codec, bytes)) {
                let mut units = syntax.split(bytes);
                assert_eq!(syntax.split(&syntax.join(&units).unwrap()), units);
                syntax.add_sets(&mut units);
                units.iter().for_each(|unit| drop(syntax.spliced(unit)));
            }
        });
    }
}
