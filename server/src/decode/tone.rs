//! HDR to SDR, with the result of ffmpeg's usual `zscale` and `tonemap=hable` recipe.

use std::sync::LazyLock;

use ffmpeg_next::color::TransferCharacteristic;

/// Light is counted in units of SDR white, 100 cd/m². HDR footage mostly peaks at ten of them.
const PEAK: f32 = 10.0;
/// From linear BT.2020 to linear BT.709 (ITU-R BT.2407, 2.2).
const TO_BT709: [[f32; 3]; 3] =
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const LEVELS: usize = 4096;

/// The light of each 12-bit level of a transfer function.
pub struct Curve([f32; LEVELS]);

impl Curve {
    /// `None` for SDR.
    pub fn of(transfer: TransferCharacteristic) -> Option<&'static Self> {
        static PQ: LazyLock<Curve> = LazyLock::new(|| Curve::tabulate(perceptual_quantiser));
        static HLG: LazyLock<Curve> = LazyLock::new(|| Curve::tabulate(hybrid_log_gamma));
        match transfer {
            TransferCharacteristic::SMPTE2084 => Some(&PQ),
            TransferCharacteristic::ARIB_STD_B67 => Some(&HLG),
            _ => None,
        }
    }

    fn tabulate(light: fn(f32) -> f32) -> Self {
        Self(std::array::from_fn(|level| light(level as f32 / (LEVELS - 1) as f32)))
    }

    /// From little-endian 16-bit RGB.
    pub fn to_sdr(&self, pixel: &[u8; 6]) -> [u8; 3] {
        let wide =
            [0, 2, 4].map(|at| self.0[usize::from(u16::from_le_bytes([pixel[at], pixel[at + 1]]) >> 4)]);
        let light = TO_BT709.map(|row| row[0] * wide[0] + row[1] * wide[1] + row[2] * wide[2]);
        // All three channels are dimmed alike, which keeps the hue.
        let brightest = light.into_iter().fold(1e-6, f32::max);
        let dimming = hable(brightest) / hable(PEAK) / brightest;
        light.map(|channel| ((channel * dimming).clamp(0.0, 1.0).powf(1.0 / 2.4) * 255.0 + 0.5) as u8)
    }
}

/// ITU-R BT.2100, table 4.
fn perceptual_quantiser(signal: f32) -> f32 {
    let root = signal.powf(1.0 / 78.843_75);
    100.0 * ((root - 0.835_937_5).max(0.0) / (18.851_563 - 18.6875 * root)).powf(1.0 / 0.159_301_76)
}

/// ITU-R BT.2100, table 5, with the system gamma applied to each channel.
fn hybrid_log_gamma(signal: f32) -> f32 {
    let scene = if signal <= 0.5 {
        signal * signal / 3.0
    } else {
        (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0
    };
    PEAK * scene.powf(1.2)
}

/// John Hable's filmic curve.
fn hable(x: f32) -> f32 {
    (x * (0.15 * x + 0.05) + 0.004) / (x * (0.15 * x + 0.5) + 0.06) - 0.02 / 0.3
}
