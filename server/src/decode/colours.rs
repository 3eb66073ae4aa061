//! What the levels of a YCbCr picture mean. Free of IO.

use ffmpeg_next::color::Space;
use ffmpeg_next::format::Pixel;
use ffmpeg_next::{color, ffi, frame};
use image::GrayImage;

/// Factors have 16 bits of fraction.
const ONE: i32 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub struct Colours {
    /// swscale's: Cr to red, Cb to blue, Cb to green and Cr to green, for limited range.
    pub matrix: [i32; 4],
    pub is_full: bool,
}

impl Colours {
    pub fn of(picture: &frame::Video) -> Self {
        use Pixel::{GRAY8, YUVJ411P, YUVJ420P, YUVJ422P, YUVJ440P, YUVJ444P};
        let (format, range) = (picture.format(), picture.color_range());
        let is_full = [YUVJ420P, YUVJ422P, YUVJ444P, YUVJ440P, YUVJ411P].contains(&format)
            || range == color::Range::JPEG
            || (range == color::Range::Unspecified && format == GRAY8);
        Self::new(picture.color_space(), is_full)
    }

    /// An unknown space is BT.601, as in ffmpeg.
    fn new(space: Space, is_full: bool) -> Self {
        // SAFETY: it returns a row of four in a static table, for any number.
        let matrix = unsafe { *ffi::sws_getCoefficients(ffi::AVColorSpace::from(space) as i32).cast() };
        Self { matrix, is_full }
    }

    /// From luma, Cb and Cr.
    pub fn to_rgb(self) -> impl Fn(u8, u8, u8) -> [u8; 3] {
        let (black, gain, [red, blue, cb_green, cr_green]) = self.factors();
        move |luma, cb, cr| {
            let (grey, cb, cr) = ((i32::from(luma) - black) * gain, i32::from(cb) - 128, i32::from(cr) - 128);
            [grey + red * cr, grey - cb_green * cb - cr_green * cr, grey + blue * cb].map(level)
        }
    }

    /// Restates a 4:2:0 picture in BT.601's limited range. Going through RGB would take longer than decoding it.
    pub fn to_bt601(self, [luma, cb, cr]: &mut [GrayImage; 3]) {
        let usual = Self::new(Space::SMPTE170M, false);
        if self == usual {
            return;
        }
        let (black, gain, own) = self.factors();
        let (_, usual_gain, [usual_red, usual_blue, ..]) = usual.factors();
        let [red, blue, cb_green, cr_green] = own.map(f64::from);
        // What a level of Cb and of Cr adds to BT.601's brightness: 0.299 R + 0.587 G + 0.114 B.
        let [by_cb, by_cr] = [0.114 * blue - 0.587 * cb_green, 0.299 * red - 0.587 * cr_green];
        let over = |unit: i32| move |factor: f64| (factor * f64::from(ONE) / f64::from(unit)).round() as i32;
        let [gain, luma_by_cb, luma_by_cr] = [gain.into(), by_cb, by_cr].map(over(usual_gain));
        let [cb_by_cb, cb_by_cr] = [blue - by_cb, -by_cr].map(over(usual_blue));
        let [cr_by_cb, cr_by_cr] = [-by_cb, red - by_cr].map(over(usual_red));

        let (width, mut offsets) = (cb.width() as usize, vec![[0; 2]; cb.width() as usize]);
        for (two_rows, (cb, cr)) in
            luma.chunks_mut(4 * width).zip(cb.chunks_mut(width).zip(cr.chunks_mut(width)))
        {
            for (offset, (cb, cr)) in offsets.iter_mut().zip(cb.iter_mut().zip(cr)) {
                let (own_cb, own_cr) = (i32::from(*cb) - 128, i32::from(*cr) - 128);
                *offset = [16 * ONE - black * gain + luma_by_cb * own_cb + luma_by_cr * own_cr; 2];
                *cb = level(128 * ONE + cb_by_cb * own_cb + cb_by_cr * own_cr);
                *cr = level(128 * ONE + cr_by_cb * own_cb + cr_by_cr * own_cr);
            }
            for row in two_rows.chunks_mut(2 * width) {
                for (luma, offset) in row.iter_mut().zip(offsets.as_flattened()) {
                    // Nothing here overflows, and a check would keep the loop from being vectorised.
                    *luma = level(i32::from(*luma).wrapping_mul(gain).wrapping_add(*offset));
                }
            }
        }
    }

    /// The level of black, and the factors from levels of luma and chroma to those of RGB.
    fn factors(self) -> (i32, i32, [i32; 4]) {
        match self.is_full {
            true => (0, ONE, self.matrix.map(|factor| factor * 224 / 255)),
            false => (16, 255 * ONE / 219, self.matrix),
        }
    }
}

#[inline]
fn level(exact: i32) -> u8 {
    (exact.wrapping_add(ONE / 2) >> 16).clamp(0, 255) as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restated_picture_shows_the_same_colours() {
        let spaces = [Space::BT709, Space::SMPTE170M, Space::BT2020NCL];
        for own in
            spaces.into_iter().flat_map(|space| [false, true].map(|is_full| Colours::new(space, is_full)))
        {
            for (luma, cb, cr) in
                [(30, 128, 128), (230, 128, 128), (90, 100, 200), (150, 60, 70), (70, 200, 120)]
            {
                let mut planes = [(2, luma), (1, cb), (1, cr)]
                    .map(|(side, level)| GrayImage::from_pixel(side, side, [level].into()));
                own.to_bt601(&mut planes);
                let [new_luma, new_cb, new_cr] = planes.map(|plane| plane.into_raw().pop().unwrap());
                let (before, after) = (
                    own.to_rgb()(luma, cb, cr),
                    Colours::new(Space::SMPTE170M, false).to_rgb()(new_luma, new_cb, new_cr),
                );
                assert!(
                    before.iter().zip(after).all(|(one, other)| one.abs_diff(other) <= 2),
                    "{before:?} {after:?}"
                );
            }
        }
    }
}
