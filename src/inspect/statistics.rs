//! Figures on a tensor's numbers, in place of the numbers.

use serde::Serialize;

use crate::proto::DataType;
use crate::tensor::{Element, Tensor};

/// Figures on the numbers of a tensor. Booleans count as 0 and 1, and complex numbers by modulus.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The least finite value. This and the next three are `None` where no value is finite.
    pub min: Option<f64>,
    /// The greatest finite value.
    pub max: Option<f64>,
    /// The mean of the finite values.
    pub mean: Option<f64>,
    /// Their population standard deviation.
    pub std: Option<f64>,
    /// How many elements are zero.
    pub zeros: u64,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
}

impl Statistics {
    /// `None` for strings.
    pub(crate) fn of(tensor: &Tensor) -> Option<Self> {
        tensor.dtype().number()?;
        let repeats = tensor.count() / tensor.stored_count().max(1);
        let mut figures = Self::default();
        let (mut finite, mut min, mut max) = (0.0, f64::INFINITY, f64::NEG_INFINITY);
        for_each_number(tensor, |number| {
            if number.is_finite() {
                (finite, min, max) = (finite + 1.0, min.min(number), max.max(number));
                figures.zeros += repeats * u64::from(number == 0.0);
            } else if number.is_nan() {
                figures.nans += repeats;
            } else {
                figures.infinities += repeats;
            }
        });
        if finite == 0.0 {
            return Some(figures);
        }
        // A power of two scales exactly, and keeps sums of float64 values from overflowing.
        let scale = min.abs().max(max.abs()).log2().floor().clamp(-1000.0, 1023.0).exp2();
        let mean = sum_of_finite(tensor, |number| number / scale) / finite;
        let variance = sum_of_finite(tensor, |number| (number / scale - mean).powi(2)) / finite;
        let (mean, std) = (Some(mean * scale), Some(variance.sqrt() * scale));
        Some(Self { min: Some(min), max: Some(max), mean, std, ..figures })
    }

    /// Counts the finite values of the tensor that these figures are of, in equal steps from the least to the greatest.
    /// It is empty if they are all equal.
    pub(crate) fn histogram(&self, tensor: &Tensor, bins: usize) -> Vec<u64> {
        let Some((min, max)) = self.min.zip(self.max).filter(|(min, max)| min < max) else { return Vec::new() };
        // Halves cannot overflow a difference.
        let (mut counts, half_width) = (vec![0; bins], max / 2.0 - min / 2.0);
        for_each_number(tensor, |number| {
            if number.is_finite() {
                let share = (number / 2.0 - min / 2.0) / half_width;
                counts[((share * bins as f64) as usize).min(bins - 1)] += 1;
            }
        });
        counts
    }
}

/// A value that fills the tensor is visited once.
fn for_each_number(tensor: &Tensor, visit: impl FnMut(f64)) {
    // Nearly all weights are float32, which is read many times faster from its bytes.
    match tensor.stored_bytes().filter(|_| tensor.dtype() == DataType::DtFloat) {
        Some(bytes) => bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value).into()).for_each(visit),
        None => tensor.stored_elements().filter_map(Element::real).for_each(visit),
    }
}

fn sum_of_finite(tensor: &Tensor, term: impl Fn(f64) -> f64) -> f64 {
    let mut sum = 0.0;
    for_each_number(tensor, |number| sum += if number.is_finite() { term(number) } else { 0.0 });
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    fn doubles(values: &[f64]) -> Tensor {
        let bytes = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        Tensor::from_bytes(DataType::DtDouble, [values.len() as i64], bytes).unwrap()
    }

    #[test]
    fn figures_count_only_finite_numbers_and_do_not_overflow() {
        let tensor = doubles(&[0.0, 1.0, 1.0, 4.0, f64::NAN, f64::INFINITY]);
        let found = Statistics::of(&tensor).unwrap();
        assert_eq!([found.min, found.max, found.mean, found.std], [0.0, 4.0, 1.5, 1.5].map(Some));
        assert_eq!([found.zeros, found.nans, found.infinities], [1, 1, 1]);
        assert_eq!(found.histogram(&tensor, 4), [1, 2, 0, 1]);
        let tensor = doubles(&[f64::MAX, f64::MIN]);
        let found = Statistics::of(&tensor).unwrap();
        assert_eq!([found.mean, found.std], [Some(0.0), Some(f64::MAX)]);
        assert_eq!(found.histogram(&tensor, 2), [1, 1]);
    }
}
