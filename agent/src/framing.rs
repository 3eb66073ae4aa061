//! From the view that a policy wants to the look that is bought. Free of IO.

use std::str::FromStr;

use framesift_belief::{Detail, View};
use framesift_proto::{Area, ByteCount, Crop, Look, Quality, Size};
use framesift_vision::Picture;

const USUAL: Size = Size { width: Picture::SIDE, height: Picture::SIDE };
/// A picture for people fits in a square of this side.
const SHARP_SIDE: u32 = 640;
/// JPEG codes whole blocks of this many pixels a side, so a part of one costs as much.
const BLOCK: f64 = 16.0;
/// A crop shows this much more than its mover, as a share of its longer side, and a cell more on each side.
const MARGIN: f64 = 0.1;

/// `--region`: x, y, width and height.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Region {
    Pixels(Crop),
    Percent([f64; 4]),
}

impl FromStr for Region {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let nonsense = || {
            "a region is x,y,width,height, all in pixels or all in percent, such as 0%,50%,100%,50%"
                .to_owned()
        };
        let parts: Vec<&str> = text.split([',', ';']).map(str::trim).collect();
        if !text.contains('%') {
            return parts.join(",").parse().map(Self::Pixels).map_err(|_| nonsense());
        }
        let percent = |part: &&str| {
            let number = if *part == "0" { part } else { part.strip_suffix('%')?.trim() };
            number.parse().ok().filter(|percent| (0.0..=100.0).contains(percent))
        };
        let numbers = parts.iter().map(percent).collect::<Option<Vec<f64>>>();
        numbers.and_then(|numbers| numbers.try_into().ok()).map(Self::Percent).ok_or_else(nonsense)
    }
}

/// A video's picture, and the part of it that is searched.
#[derive(Clone, Copy, Debug)]
pub struct Framing {
    picture: Size,
    region: Crop,
    standard: Size,
}

/// A look at one thing.
#[derive(Clone, Copy)]
pub struct Closeup {
    pub shape: Size,
    /// There is no closer look to be had.
    pub is_sharp: bool,
}

impl Framing {
    pub fn new(picture: Size, region: Option<Region>, standard: Option<Size>) -> Result<Self, String> {
        let standard = standard.unwrap_or(USUAL);
        let region = match region {
            None => Crop { x: 0, y: 0, size: picture },
            Some(Region::Pixels(crop)) => crop,
            Some(Region::Percent([x, y, width, height])) => {
                let pixels = |percent: f64, of: u32| (percent / 100.0 * f64::from(of)).round() as u32;
                let (left, top) = (pixels(x, picture.width), pixels(y, picture.height));
                let (right, bottom) = (pixels(x + width, picture.width), pixels(y + height, picture.height));
                Crop { x: left, y: top, size: Size { width: right - left, height: bottom - top } }
            }
        };
        region
            .within(picture)
            .map(|region| Self { picture, region, standard })
            .map_err(|_| format!("{region} is empty or reaches outside the {picture} picture"))
    }

    /// For people: the whole picture, in its true shape.
    pub fn sharp(picture: Size) -> Self {
        let longer = picture.width.max(picture.height).max(SHARP_SIDE);
        let [width, height] =
            [picture.width, picture.height].map(|side| (side * SHARP_SIDE).div_ceil(longer));
        Self { picture, region: Crop { x: 0, y: 0, size: picture }, standard: Size { width, height } }
    }

    /// The width over the height of what a look shows.
    pub fn aspect(self, view: View) -> f64 {
        let shown = self.shown(view);
        ratio((shown.width, shown.height))
    }

    /// What a look shows, unless that is everything: its x, y, width and height as shares of the picture's.
    pub fn part(self, view: View) -> Option<[f64; 4]> {
        let (Crop { x, y, size }, Size { width, height }) = (self.look(view).crop?, self.picture);
        Some([(x, width), (y, height), (size.width, width), (size.height, height)].map(ratio))
    }

    pub fn area(self) -> Area {
        Area::of(self.region, self.picture)
    }

    pub fn look(self, View { area, detail }: View) -> Look {
        let crop = if area == Area::WHOLE { self.region } else { self.around(area) };
        let (side, quality) = match detail {
            Detail::Standard => (None, 70),
            Detail::Glimpse => (Some(40.0), 45),
            Detail::Closer => (Some(68.0), 55),
            Detail::Closest => (Some(112.0), 65),
            Detail::Wide => (Some(136.0), 38),
        };
        let scaled = |length: u32, most: u32| {
            let wanted = side.map_or(most, |side| {
                let blocks = f64::from(length) * side / (crop.size.pixels() as f64).sqrt() / BLOCK;
                (BLOCK * blocks.round().max(1.0)) as u32
            });
            wanted.min(most).min(length)
        };
        Look {
            crop: Some(crop).filter(|crop| crop.size != self.picture),
            size: Size {
                width: scaled(crop.size.width, self.standard.width),
                height: scaled(crop.size.height, self.standard.height),
            },
            quality: Quality::new(quality),
            lean: side.is_some(),
        }
    }

    /// A busy picture that would be larger loses some quality instead.
    pub fn max_bytes(self, detail: Detail) -> ByteCount {
        ByteCount(match detail {
            Detail::Standard => 10_000 * self.standard.pixels().max(USUAL.pixels()) / USUAL.pixels(),
            Detail::Glimpse => 450,
            Detail::Closer => 1200,
            Detail::Closest | Detail::Wide => 3500,
        })
    }

    /// `None` for a scene, which the network sees squeezed to a square.
    pub fn closeup(self, view: View) -> Option<Closeup> {
        let is_scene = matches!(view.detail, Detail::Standard | Detail::Wide);
        (!is_scene).then(|| Closeup { shape: self.shown(view), is_sharp: view.detail == Detail::Closest })
    }

    fn shown(self, view: View) -> Size {
        self.look(view).crop.map_or(self.picture, |crop| crop.size)
    }

    fn around(self, area: Area) -> Crop {
        let (Crop { x, y, size }, region) = (area.grown(1).in_pixels(self.picture), self.region);
        let margin = (MARGIN * f64::from(size.width.max(size.height))) as u32;
        let side = |start: u32, length: u32, first: u32, room: u32| {
            let length = room.min(length + margin);
            (start.saturating_sub(margin / 2).clamp(first, first + room - length), length)
        };
        let (x, width) = side(x, size.width, region.x, region.size.width);
        let (y, height) = side(y, size.height, region.y, region.size.height);
        Crop { x, y, size: Size { width, height } }
    }
}

/// To three decimals, since each is sent to a browser.
fn ratio((length, of): (u32, u32)) -> f64 {
    (1000.0 * f64::from(length) / f64::from(of)).round() / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    const PICTURE: Size = Size { width: 768, height: 432 };

    fn framing(region: &str) -> Result<Framing, String> {
        Framing::new(PICTURE, Some(region.parse()?), None)
    }

    #[test]
    fn a_region_is_the_same_in_pixels_and_in_percent() {
        for text in ["0,216,384,216", " 0 ; 216 ; 384 ; 216", "0%,50%,50%,50%", "0, 50 %, 50%, 50.0%"] {
            assert_eq!(framing(text).unwrap().look(View::default()).to_string(), "224x216q70@0,216,384,216");
        }
        for text in [
            "",
            "1,2,3",
            "0,50%,300,200",
            "-1,0,5,5",
            "700,0,100,100",
            "0,0,0,9",
            "60%,0,50%,9%",
            "NaN%,0,1%,1%",
        ] {
            assert!(framing(text).is_err(), "{text}");
        }
    }

    #[test]
    fn no_crop_leaves_the_region() {
        for region in ["0,0,768,432", "101,57,33,200", "767,431,1,1"] {
            let framing = framing(region).unwrap();
            for sides in [[0, 0, 1, 1], [127, 71, 128, 72], [10, 5, 120, 70], [0, 0, 128, 1]] {
                let look = framing.look(View { area: Area::from_sides(sides), detail: Detail::Glimpse });
                let (crop, bounds) = (look.crop.unwrap_or(framing.region), framing.region);
                let moved = Crop { x: crop.x - bounds.x, y: crop.y - bounds.y, ..crop };
                assert!(moved.within(bounds.size).is_ok() && look.size.within_limits().is_ok(), "{look}");
            }
        }
    }
}
