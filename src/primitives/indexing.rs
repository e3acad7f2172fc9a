//! Reading and writing values at places that other values give.

use super::open_batch::{self, is_open};
use super::value::require;
use super::{Binary, Primitive, Type, Value};
use crate::proto::DataType;

impl Value {
    /// The shape of what the rows of `indices` pick.
    fn picked_dims(&self, indices: &Self) -> Option<Vec<i64>> {
        let (&depth, rows) = indices.dims().split_last().filter(|_| indices.is_int())?;
        Some([rows, self.dims().get(depth as usize..)?].concat())
    }

    /// For each row of `indices`, the slice at that place of the first dimensions.
    pub fn gather(&self, indices: &Self) -> Self {
        if let Some(failed) = Self::failure_among([self, indices]) {
            return failed;
        }
        let Some(dims) = self.picked_dims(indices) else { return Self::failed("the indices do not fit the tensor") };
        if indices.size(indices.last()) == 0 {
            return self.clone().broadcast_to(&dims);
        }
        self.clone().by_parts(|part| {
            let ty = Type { dtype: part.dtype(), dims: dims.clone() };
            Self::apply(&Primitive::Gather, vec![part, indices.clone()], ty)
        })
    }

    /// Puts the shape of `indices` in the place of `axis`.
    pub fn take(&self, axis: usize, indices: &Self) -> Self {
        self.take_in_batches(0, axis, indices)
    }

    /// Bisects sorted rows: for each of the values in the matching row of `values`, how many elements it `is_after`.
    pub fn search(&self, values: &Self, is_after: fn(&Self, Self) -> Self) -> Self {
        let (length, mut counts) = (self.size(1), Self::zeros(DataType::DtInt64, values.dims()));
        require!(!is_open(length), "{}", open_batch::NEEDS_FIXED);
        for bit in (0..i64::BITS - length.leading_zeros()).rev() {
            let tried = (&counts + Self::int(DataType::DtInt64, 1 << bit)).min(Self::int(DataType::DtInt64, length));
            counts = is_after(values, self.take_in_batches(1, 1, &(&tried - 1.0))).select(tried, counts);
        }
        counts
    }

    /// Like [`Self::take`], where the first `batch_rank` dimensions of both go together.
    pub fn take_in_batches(&self, batch_rank: usize, axis: usize, indices: &Self) -> Self {
        if let Some(failed) = Self::failure_among([self, indices]) {
            return failed;
        }
        require!(
            batch_rank <= axis
                && axis < self.rank()
                && self.dims().get(..batch_rank) == indices.dims().get(..batch_rank),
            "the indices do not fit the tensor"
        );
        let numbers = (0..batch_rank).map(|axis| indices.positions(indices.dtype(), axis).broadcast_to(indices.dims()));
        let rows = Self::stack(&Vec::from_iter(numbers.chain([indices.clone()])), indices.rank());
        let picked = self.move_axis(axis, batch_rank).gather(&rows);
        // The dimensions between the batch and the axis go back before those of the indices.
        let (own_end, between_end) = (indices.rank(), indices.rank() + axis - batch_rank);
        picked.transpose(&Vec::from_iter(
            (0..batch_rank).chain(own_end..between_end).chain(batch_rank..own_end).chain(between_end..picked.rank()),
        ))
    }

    /// Combines `updates` with the slices that the rows of `indices` pick, or replaces those. Other rows are dropped.
    pub fn scatter(self, combine: Option<Binary>, indices: &Self, updates: &Self) -> Self {
        if let Some(failed) = Self::failure_among([&self, indices, updates]) {
            return failed;
        }
        let fits = self.picked_dims(indices).as_deref() == Some(updates.dims()) && indices.size(indices.last()) > 0;
        require!(fits && self.dtype() == updates.dtype(), "the indices and the updates do not fit the tensor");
        if let (Self::Complex(parts), None | Some(Binary::Add | Binary::Subtract)) = (&self, combine) {
            let [real, imaginary] =
                [0, 1].map(|side| parts[side].clone().scatter(combine, indices, &updates.parts()[side]));
            return Self::complex(real, imaginary);
        }
        let ty = self.ty();
        if updates.count() == 0 {
            self
        } else {
            Self::apply(&Primitive::Scatter(combine), vec![self, indices.clone(), updates.clone()], ty)
        }
    }

    /// Like [`Self::scatter`], and fails on a row that picks nothing.
    pub fn scatter_inside(self, combine: Option<Binary>, indices: &Self, updates: &Self) -> Self {
        let sizes =
            Self::vector(DataType::DtInt64, self.dims().iter().copied().take(indices.size(indices.last()) as usize));
        let is_inside = || match indices.clone().cast(DataType::DtInt64) {
            known @ Self::Known(_) => known.at_least(0.0) & known.less(sizes),
            unknown => unknown,
        };
        self.scatter(combine, indices, updates).provided(is_inside, "an index is outside the tensor")
    }

    /// The indices that sort the last axis from large to small.
    pub fn order(&self) -> Self {
        if self.rank() == 0 {
            return self.misfit("a scalar has no order".to_owned());
        }
        Self::apply(
            &Primitive::Order,
            vec![self.clone()],
            Type { dtype: DataType::DtInt32, dims: self.dims().to_vec() },
        )
    }
}
