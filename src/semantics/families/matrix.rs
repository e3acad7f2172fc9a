//! Products and decompositions of matrices, and their diagonals.

use super::Facet::{Code, Combines, Computes, ComputesAll, Cost, Is, Maps, Patterns};
use super::{Family, elimination};
use crate::primitives::open_batch::{self, is_open};
use crate::primitives::{Value, allocate};
use crate::proto::{DataType, Dims};
use crate::semantics::Trait;
use crate::semantics::call::Call;
use crate::semantics::cost::Formula;
use crate::semantics::dims::{self, Step, UNKNOWN, conflict, known};
use crate::semantics::site::Site;

pub const OPS: Family = &[
    (Cost(Formula::Product { transposes: "transpose_a" }), "MatMul _FusedMatMul QuantizedMatMul SparseMatMul"),
    (Cost(Formula::Product { transposes: "adj_x" }), "BatchMatMul BatchMatMulV2 BatchMatMulV3"),
    (Cost(Formula::Einsum), "Einsum XlaEinsum"),
    (Code(multiply), "MatMul SparseMatMul _FusedMatMul"),
    (Code(batch_multiply), "BatchMatMul BatchMatMulV2 BatchMatMulV3"),
    (Code(einsum), "Einsum XlaEinsum"),
    (
        Patterns("[..b,n,n] -> [..b,n,n]"),
        "Cholesky CholeskyGrad MatrixInverse MatrixExponential MatrixLogarithm MatrixSquareRoot",
    ),
    (Patterns("[..b,n,n] -> b"), "MatrixDeterminant LogMatrixDeterminant"),
    (Patterns("[..b,n,n] -> [..b,n,n] [..b,n]"), "Lu"),
    (Patterns("[..b,n,n] -> [..b,n+1,n]"), "SelfAdjointEig"),
    (Code(eigen), "Eig SelfAdjointEigV2"),
    (Code(qr), "Qr"),
    (Code(svd), "Svd"),
    (Patterns("[..b,n,n] [..b,n,k] -> [..b,n,k]"), "MatrixSolve"),
    (Patterns("[..b,m,n] [..b,m,k] -> [..b,n,k]"), "MatrixSolveLs"),
    (Code(triangular_solve), "MatrixTriangularSolve BandedTriangularSolve"),
    (Patterns("[..b,3,n] [..b,n,k] -> [..b,n,k]"), "TridiagonalSolve"),
    (Patterns("_ _ _ s -> s"), "TridiagonalMatMul"),
    (Patterns("s s -> s"), "Cross"),
    (Patterns("s -> s"), "MatrixBandPart"),
    (Code(diagonal_to_matrix), "MatrixDiag MatrixDiagV2 MatrixDiagV3"),
    (Code(diagonal_of_matrix), "MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3"),
    (Code(set_diagonal), "MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3"),
    (Computes(matrix_product), "MatMul SparseMatMul _FusedMatMul"),
    (Computes(batch_product), "BatchMatMul BatchMatMulV2 BatchMatMulV3"),
    (Computes(|call| super::einsum::evaluate(call.text("equation"), call.list(0))), "Einsum"),
    (Combines(cross), "Cross"),
    (Computes(band_part), "MatrixBandPart"),
    (Computes(from_diagonals), "MatrixDiag MatrixDiagV2 MatrixDiagV3"),
    (Computes(diagonals_of), "MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3"),
    (
        Computes(|call| with_diagonals(call, call.value(0), &call.value(1), band(call, 2)?)),
        "MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3",
    ),
    (Computes(|call| Ok(elimination::inverse(&adjoint_if(call, "adjoint", 0)))), "MatrixInverse"),
    (Computes(|call| Ok(elimination::solve(&adjoint_if(call, "adjoint", 0), &call.value(1)))), "MatrixSolve"),
    (Computes(solve_triangular), "MatrixTriangularSolve"),
    (Maps(|x| elimination::determinant(&x)), "MatrixDeterminant"),
    (ComputesAll(|call| Ok(elimination::log_determinant(&call.value(0)).into())), "LogMatrixDeterminant"),
    (ComputesAll(|call| Ok(elimination::factors(&call.value(0), call.dtype_of(1)).into())), "Lu"),
    (Maps(|x| elimination::cholesky(&x)), "Cholesky"),
    (
        Is(Trait::Costly),
        "Cholesky Lu MatrixDeterminant LogMatrixDeterminant MatrixInverse MatrixSolve MatrixTriangularSolve",
    ),
];

fn product([a, b]: [[i64; 2]; 2], is_transposed: [bool; 2]) -> Step<[i64; 2]> {
    let [rows, left] = if is_transposed[0] { [a[1], a[0]] } else { a };
    let [right, columns] = if is_transposed[1] { [b[1], b[0]] } else { b };
    if dims::merge_size(left, right).is_err() {
        conflict!("the inner sizes {left} and {right} must be equal");
    }
    Ok([rows, columns])
}

pub fn multiply(site: &mut Site) -> Step {
    site.set(0, product([site.sizes(0)?, site.sizes(1)?], [site.flag("transpose_a"), site.flag("transpose_b")])?)
}

fn batch_multiply(site: &mut Site) -> Step {
    let ((batch_a, a), (batch_b, b)) = (site.split_last(0)?, site.split_last(1)?);
    let matrix = product([a, b], [site.flag("adj_x"), site.flag("adj_y")])?;
    let batch =
        if site.op() == "BatchMatMul" { dims::merge(batch_a, batch_b) } else { dims::broadcast(batch_a, batch_b) };
    site.set(0, dims::chain([batch?.as_deref(), Some(&matrix)]))
}

fn einsum(site: &mut Site) -> Step {
    let equation = site.text("equation").replace(' ', "").replace("...", ".");
    let (operands, result) = known(equation.split_once("->"))?;
    let (mut sizes, mut batch): (_, Dims) = ([UNKNOWN; 256], Some(Vec::new()));
    for (index, labels) in operands.split(',').enumerate() {
        let (before, after) = labels.split_once('.').unwrap_or((labels, ""));
        let (named, has_batch) = (before.len() + after.len(), labels.contains('.'));
        let Some(dims) = site.dims(index) else {
            batch = batch.filter(|_| !has_batch);
            continue;
        };
        if dims.len() < named || dims.len() > named && !has_batch {
            conflict!("input {index} must have rank {named}{}", if has_batch { " or more" } else { "" });
        }
        for (label, &size) in before.bytes().zip(dims).chain(after.bytes().rev().zip(dims.iter().rev())) {
            sizes[usize::from(label)] = dims::merge_size(sizes[usize::from(label)], size)?;
        }
        batch = dims::broadcast(batch.as_deref(), Some(&dims[before.len()..dims.len() - after.len()]))?;
    }
    let named = |labels: &str| labels.bytes().map(|label| sizes[usize::from(label)]).collect::<Vec<_>>();
    match result.split_once('.') {
        Some((before, after)) => {
            site.set(0, dims::chain([Some(&named(before)), batch.as_deref(), Some(&named(after))]))
        }
        None => site.set(0, named(result)),
    }
}

/// The batch followed by `sizes`, or an empty vector for a result that is not wanted.
fn optional(is_wanted: bool, batch: Option<&[i64]>, sizes: &[i64]) -> Dims {
    if is_wanted { dims::chain([batch, Some(sizes)]) } else { Some(vec![0]) }
}

fn smaller(a: i64, b: i64) -> i64 {
    if a == 0 || b == 0 { 0 } else { a.min(b) }
}

fn eigen(site: &mut Site) -> Step {
    let (batch, [rows, columns]) = site.split_last(0)?;
    let size = dims::merge_size(rows, columns)?;
    site.set_each([optional(true, batch, &[size]), optional(site.flag("compute_v"), batch, &[size, size])])
}

fn qr(site: &mut Site) -> Step {
    let (batch, [rows, columns]) = site.split_last(0)?;
    let inner = if site.flag("full_matrices") { rows } else { smaller(rows, columns) };
    site.set_each([[rows, inner], [inner, columns]].map(|sizes| optional(true, batch, &sizes)))
}

fn svd(site: &mut Site) -> Step {
    let (batch, [rows, columns]) = site.split_last(0)?;
    let count = smaller(rows, columns);
    let vectors =
        |size| optional(site.flag("compute_uv"), batch, &[size, if site.flag("full_matrices") { size } else { count }]);
    site.set_each([optional(true, batch, &[count]), vectors(rows), vectors(columns)])
}

fn triangular_solve(site: &mut Site) -> Step {
    let ((batch_a, [rows, size]), (batch_b, [height, count])) = (site.split_last(0)?, site.split_last(1)?);
    let size = if site.op() == "MatrixTriangularSolve" { dims::merge_size(rows, size)? } else { size };
    site.set(
        0,
        optional(true, dims::broadcast(batch_a, batch_b)?.as_deref(), &[dims::merge_size(size, height)?, count]),
    )
}

/// The lowest and the highest diagonal that input `index` names. Old ops have only the main one.
fn band(site: &Site, index: usize) -> Step<(i64, i64)> {
    let named = if site.op().ends_with(['2', '3']) { known(site.ints(index))? } else { vec![0] };
    let fits = |diagonal: i64| i32::try_from(diagonal).is_ok();
    known(
        named.first().copied().zip(named.last().copied()).filter(|&(low, high)| low <= high && fits(low) && fits(high)),
    )
}

fn diagonal_to_matrix(site: &mut Site) -> Step {
    let ((low, high), (batch, [length])) = (band(site, 1)?, site.split_last(0)?);
    let batch = if low == high { batch } else { site.split_last::<2>(0)?.0 };
    let least = [dims::add(length, (-high).max(0)), dims::add(length, low.max(0))];
    let given = |index: usize| if site.op() == "MatrixDiag" { Some(-1) } else { site.int(index) };
    let sizes = match (given(2), given(3)) {
        (Some(..0), Some(..0)) => [least[0].max(least[1]); 2],
        (rows, columns) => [(rows, least[0]), (columns, least[1])].map(|(given, least)| match given {
            Some(..0) if rows.is_some() && columns.is_some() => least,
            given => given.unwrap_or(UNKNOWN).max(UNKNOWN),
        }),
    };
    site.set(0, optional(true, batch, &sizes))
}

fn diagonal_of_matrix(site: &mut Site) -> Step {
    let ((low, high), (batch, [rows, columns])) = (band(site, 1)?, site.split_last(0)?);
    let length = smaller(dims::subtract(rows, (-high).max(0))?, dims::subtract(columns, low.max(0))?);
    site.set(0, optional(true, batch, &[high - low + 1, length][usize::from(low == high)..]))
}

fn set_diagonal(site: &mut Site) -> Step {
    site.set(0, site.dims(0))?;
    let ((low, high), (batch, matrix)) = (band(site, 2)?, site.split_last::<2>(0)?);
    let diagonals = if low == high { site.split_last::<1>(1)?.0 } else { site.split_last::<2>(1)?.0 };
    site.set(0, optional(true, dims::merge(batch, diagonals)?.as_deref(), &matrix))
}

fn matrix_product(call: &Call) -> Step<Value> {
    let operand = |index: usize, key: &str| {
        let x = call.value(index).cast(call.dtype());
        if call.flag(key) { x.swap_last() } else { x }
    };
    super::activation::apply_fused(call, operand(0, "transpose_a").matmul(&operand(1, "transpose_b")), 2)
}

fn adjoint_if(call: &Call, key: &str, index: usize) -> Value {
    if call.flag(key) { call.value(index).swap_last().conjugate() } else { call.value(index) }
}

fn batch_product(call: &Call) -> Step<Value> {
    Ok(adjoint_if(call, "adj_x", 0).cast(call.dtype()).matmul(&adjoint_if(call, "adj_y", 1).cast(call.dtype())))
}

fn cross(a: Value, b: Value) -> Value {
    let turned =
        |x: &Value, by: i64| x.take(x.last(), &Value::vector(DataType::DtInt32, (0..3).map(|place| (place + by) % 3)));
    turned(&a, 1) * turned(&b, 2) - turned(&a, 2) * turned(&b, 1)
}

/// For each place of a matrix, its diagonal: the column less the row.
pub fn diagonal_numbers(x: &Value) -> Value {
    x.positions(DataType::DtInt64, x.last()) - x.positions(DataType::DtInt64, x.last().saturating_sub(1))
}

fn band_part(call: &Call) -> Step<Value> {
    let (x, [below, above]) = (call.value(0), [1, 2].map(|index| call.value(index).cast(DataType::DtInt64)));
    let numbers = diagonal_numbers(&x);
    let is_kept = (below.less(0.0) | numbers.negated().at_most(&below)) & (above.less(0.0) | numbers.at_most(&above));
    Ok(is_kept.select(&x, x.like(0.0)))
}

/// The square matrices that have these vectors on their diagonals.
pub fn with_diagonal(vectors: &Value) -> Value {
    let rows = vectors.expand(vectors.rank()).broadcast_to(&[vectors.dims(), &[vectors.size(vectors.last())]].concat());
    diagonal_numbers(&rows).equal(0.0).select(&rows, rows.like(0.0))
}

/// How far into its row of `width` places a diagonal of a matrix starts.
fn indent(call: &Call, diagonal: i64, [rows, columns]: [i64; 2], width: i64) -> i64 {
    let (upper, lower) = call.text("align").split_once('_').unwrap_or_default();
    let is_right = (diagonal >= 0 && upper == "RIGHT") || (diagonal <= 0 && lower == "RIGHT");
    if is_right { width - (rows + diagonal.min(0)).min(columns - diagonal.max(0)) } else { 0 }
}

/// A table with `entry` for each row and column.
fn table(sizes: [i64; 2], entry: impl Fn(i64, i64) -> i64) -> Step<Value> {
    if sizes.into_iter().any(is_open) {
        conflict!("{}", open_batch::NEEDS_FIXED);
    }
    let mut entries = allocate(&sizes)?;
    for (place, own) in (0..).zip(&mut entries) {
        *own = entry(place / sizes[1], place % sizes[1]);
    }
    Ok(Value::ints(DataType::DtInt64, &sizes, entries))
}

/// The elements of the last `rank` dimensions of `x` at `places`, and `otherwise` where a place is negative.
fn picked(x: &Value, rank: usize, places: &Value, otherwise: Value) -> Value {
    let (batch, own) = x.dims().split_at(x.rank().saturating_sub(rank));
    places
        .at_least(0.0)
        .select(x.reshape(&[batch, &[dims::product(own)]].concat()).take(batch.len(), &places.max(0.0)), otherwise)
}

fn with_diagonals(call: &Call, matrices: Value, diagonals: &Value, (low, high): (i64, i64)) -> Step<Value> {
    let (sizes, width) = (*known(call.shape()?.last_chunk())?, diagonals.size(diagonals.last()));
    let places = table(sizes, |row, column| match column - row {
        diagonal if (low..=high).contains(&diagonal) => {
            (high - diagonal) * width + indent(call, diagonal, sizes, width) + row.min(column)
        }
        _ => -1,
    })?;
    Ok(picked(diagonals, 1 + usize::from(low < high), &places, matrices))
}

/// The value for what is off the diagonals. The oldest ops have no input for it.
fn filler(call: &Call, index: usize) -> Value {
    if index < call.inputs.len() { call.value(index) } else { Value::zeros(call.dtype(), &[]) }
}

fn from_diagonals(call: &Call) -> Step<Value> {
    with_diagonals(call, filler(call, 4), &call.value(0), band(call, 1)?)
}

fn diagonals_of(call: &Call) -> Step<Value> {
    let (x, (low, high), width) = (call.value(0), band(call, 1)?, *known(call.shape()?.last())?);
    let sizes @ [rows, columns] = *known(x.dims().last_chunk())?;
    if sizes.into_iter().any(is_open) {
        conflict!("{}", open_batch::NEEDS_FIXED);
    }
    let places = table([high - low + 1, width], |number, place| {
        let (diagonal, step) = (high - number, place - indent(call, high - number, sizes, width));
        let (row, column) = (step - diagonal.min(0), step + diagonal.max(0));
        if step >= 0 && row < rows && column < columns { row * columns + column } else { -1 }
    })?;
    Ok(picked(&x, 2, &places, filler(call, 2)).reshape(call.shape()?))
}

fn solve_triangular(call: &Call) -> Step<Value> {
    let is_lower = call.flag("lower") != call.flag("adjoint");
    Ok(elimination::substitute(&adjoint_if(call, "adjoint", 0), call.value(1), is_lower))
}
