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
        rows.chunks_exact(2 * self.unit.len()).map(|row| dot(row, &self.unit) as f32 * self.factor).collect()
    }
}

/// Of unit vectors, so that the sum fits.
fn dot(row: &[u8], unit: &[i16]) -> i32 {
    let each = row.as_chunks().0.iter().zip(unit);
    each.fold(0, |sum: i32, (one, other)| {
        sum.wrapping_add(i32::from(i16::from_le_bytes(*one)).wrapping_mul(i32::from(*other)))
    })
}
