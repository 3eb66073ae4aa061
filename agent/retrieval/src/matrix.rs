//! Many embeddings, scored at once.
//!
//! The time goes into reading memory, so each number is kept in 16 bits. That moves a cosine by about 0.00001.

const SCALE: f32 = i16::MAX as f32;

/// A vector of unit length, as a row of a matrix.
pub fn packed(unit: &[f32]) -> impl Iterator<Item = u8> {
    unit.iter().flat_map(|value| ((value * SCALE).round() as i16).to_le_bytes())
}

/// The dot product of `direction` with each row.
pub fn products(rows: &[u8], direction: &[f32]) -> Vec<f32> {
    let length = direction.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    let unit: Vec<i16> =
        direction.iter().map(|value| (value * (SCALE / length)).round_ties_even() as i16).collect();
    rows.chunks_exact(2 * unit.len()).map(|row| dot(row, &unit) as f32 * (length / SCALE / SCALE)).collect()
}

/// Of unit vectors, so that the sum fits.
fn dot(row: &[u8], unit: &[i16]) -> i32 {
    let each = row.as_chunks().0.iter().zip(unit);
    each.fold(0, |sum: i32, (one, other)| {
        sum.wrapping_add(i32::from(i16::from_le_bytes(*one)).wrapping_mul(i32::from(*other)))
    })
}
