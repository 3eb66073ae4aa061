//! Many embeddings, scored at once.
//!
//! The time goes into reading memory, so each number is kept in 16 bits. That moves a cosine by about 0.00001.

const SCALE: f32 = i16::MAX as f32;

/// A vector of unit length, as a row of a matrix.
pub fn packed(unit: &[f32]) -> impl Iterator<Item = u8> {
    unit.iter().flat_map(|value| ((value * SCALE).round() as i16).to_le_bytes())
}

/// A vector of any length, made ready to multiply rows with.
pub struct Direction {
    unit: Vec<i16>,
    factor: f32,
}

impl Direction {
    pub fn new(vector: &[f32]) -> Self {
        let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
        let unit = vector.iter().map(|value| (value / length * SCALE).round() as i16).collect();
        Self { unit, factor: length / SCALE / SCALE }
    }

    /// Its dot product with each row.
    pub fn products(&self, rows: &[u8]) -> Vec<f32> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has it.
            return unsafe { self.multiply_with_avx2(rows) };
        }
        self.multiply(rows)
    }

    /// Narrower registers do not keep up with memory.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn multiply_with_avx2(&self, rows: &[u8]) -> Vec<f32> {
        self.multiply(rows)
    }

    /// A loop, since `collect` would be compiled apart, without its caller's instructions.
    #[inline(always)]
    fn multiply(&self, rows: &[u8]) -> Vec<f32> {
        let rows = rows.chunks_exact(2 * self.unit.len());
        let mut products = Vec::with_capacity(rows.len());
        for row in rows {
            products.push(dot(row, &self.unit) as f32 * self.factor);
        }
        products
    }
}

/// Of unit vectors, so that the sum fits.
#[inline(always)]
fn dot(row: &[u8], unit: &[i16]) -> i32 {
    let each = row.as_chunks().0.iter().zip(unit);
    each.fold(0, |sum: i32, (one, other)| {
        sum.wrapping_add(i32::from(i16::from_le_bytes(*one)).wrapping_mul(i32::from(*other)))
    })
}
