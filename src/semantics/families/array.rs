//! Ops that make, reshape, join and pad arrays.

use super::Facet::{Code, Computes, ComputesAll, Is, Maps, Patterns};
use super::Family;
use super::elementwise::like_first;
use crate::primitives::open_batch::{self, is_open};
use crate::primitives::{Padding, Type, Unary, Value};
use crate::proto::DataType;
use crate::semantics::Trait;
use crate::semantics::call::Call;
use crate::semantics::dims::{self, Step, UNKNOWN, conflict, known};
use crate::semantics::fact::{Fact, MOST_ELEMENTS};
use crate::semantics::scalar::Scalar;
use crate::semantics::site::Site;

pub const OPS: Family = &[
    (Code(shape), "Shape ShapeN"),
    (Patterns("-> []"), "Size Rank"),
    (Patterns("-> $0"), "Fill Empty"),
    (Patterns("[] [] [] -> [$2]"), "LinSpace"),
    (Code(range), "Range"),
    (Code(one_hot), "OneHot"),
    (Code(reshape), "Reshape"),
    (Code(expand_dims), "ExpandDims"),
    (Code(squeeze), "Squeeze"),
    (Code(transpose), "Transpose ConjugateTranspose"),
    (Code(bitcast), "Bitcast"),
    (Code(pack), "Pack"),
    (Code(|site| concatenate(site, 1, 0)), "Concat"),
    (Code(|site| concatenate(site, 0, 1)), "ConcatV2"),
    (Code(|site| site.set_each(site.inputs.iter().skip(1).map(|input| input.dims()))), "ConcatOffset"),
    (Code(tile), "Tile"),
    (Code(broadcast_to), "BroadcastTo"),
    (Code(broadcast_args), "BroadcastArgs"),
    (Code(broadcast_gradient_args), "BroadcastGradientArgs"),
    (Code(|site| pad(site, |size, padding| Ok(dims::add(size, padding)))), "Pad PadV2 MirrorPad"),
    (Code(|site| pad(site, dims::subtract)), "MirrorPadGrad"),
    (Code(like_first), "ReverseV2 Roll"),
    (Code(reverse), "Reverse"),
    (Code(reverse_sequence), "ReverseSequence"),
    (Patterns("[n] -> [n]"), "InvertPermutation"),
    (Patterns("s -> [..s,..s]"), "Diag"),
    (Code(diag_part), "DiagPart"),
    (Code(unravel_index), "UnravelIndex"),
    (Code(fingerprint), "Fingerprint"),
    (ComputesAll(|call| Ok(call.list(0).iter().map(|x| sizes_of(x, call.dtype())).collect())), "Shape ShapeN"),
    (Computes(|call| Ok(call.value(0).count_as(call.dtype(), 0..call.value(0).rank()))), "Size"),
    (Maps(|x| Value::int(DataType::DtInt32, x.rank() as i64)), "Rank"),
    (Computes(|call| Ok(call.value(1).broadcast_to(&call.numbers(0)?))), "Fill"),
    (Computes(|call| Ok(Value::zeros(call.dtype(), &call.numbers(0)?))), "Empty"),
    (Computes(counted), "Range"),
    (Computes(evenly_spaced), "LinSpace"),
    (Computes(marked), "OneHot"),
    (Computes(|call| Ok(call.take(0).reshape(call.shape()?))), "Reshape ExpandDims"),
    (Computes(squeezed), "Squeeze"),
    (Is(Trait::Reshapes), "Reshape ExpandDims Squeeze"),
    (Computes(transposed), "Transpose"),
    (Computes(|call| Ok(transposed(call)?.conjugate())), "ConjugateTranspose"),
    (Computes(|call| Ok(call.take(0).bitcast(Type { dtype: call.dtype(), dims: call.shape()?.to_vec() }))), "Bitcast"),
    (
        Computes(|call| Ok(Value::stack(&call.list(0), dims::axis(call.attr_int("axis")?, call.value(0).rank() + 1)?))),
        "Pack",
    ),
    (Computes(|call| joined(call, 1, 0)), "Concat"),
    (Computes(|call| joined(call, 0, 1)), "ConcatV2"),
    (Computes(|call| Ok(Value::concat(&call.list(0), 0))), "ParallelConcat"),
    (ComputesAll(offsets), "ConcatOffset"),
    (Computes(tiled), "Tile"),
    (Computes(|call| Ok(call.take(0).broadcast_to(&call.numbers(1)?))), "BroadcastTo"),
    (Computes(broadcast_sizes), "BroadcastArgs"),
    (ComputesAll(as_inferred), "BroadcastGradientArgs"),
    (Computes(|call| padded(call, &Value::zeros(call.dtype(), &[]))), "Pad"),
    (Computes(|call| padded(call, &call.value(2))), "PadV2"),
    (Computes(mirrored), "MirrorPad"),
    (
        Computes(|call| {
            Ok(call.axes(1, call.value(0).rank())?.into_iter().fold(call.value(0), |x, axis| x.reverse(axis)))
        }),
        "ReverseV2",
    ),
    (Computes(rolled), "Roll"),
    (Computes(reversed_sequences), "ReverseSequence"),
    (Maps(inverse_permutation), "InvertPermutation"),
    (Computes(|call| Ok(super::matrix::with_diagonal(&call.value(0).flatten()).reshape(call.shape()?))), "Diag"),
    (Computes(diagonal), "DiagPart"),
    (
        Is(Trait::Rearranges),
        "Shape ShapeN Size Rank Fill OneHot Transpose Bitcast Pack Concat ConcatV2 Tile BroadcastTo Pad PadV2 MirrorPad ReverseV2 Roll",
    ),
];

fn shape(site: &mut Site) -> Step {
    site.set_each(site.inputs.iter().map(|input| [dims::rank(input.dims())]))
}

fn range(site: &mut Site) -> Step {
    site.set(0, [UNKNOWN])?;
    let number = |index: usize| {
        let element = *site.input(index).elements.first()?;
        element.float().or(element.int().map(|int| int as f64))
    };
    let (start, limit, step) = (known(number(0))?, known(number(1))?, known(number(2))?);
    if step == 0.0 || (limit - start) * step < 0.0 {
        conflict!("steps of {step} do not lead from {start} to {limit}");
    }
    let length = match (site.int(0), site.int(1), site.int(2)) {
        (Some(start), Some(limit), Some(step)) => start.abs_diff(limit).div_ceil(step.unsigned_abs()),
        // The division rounds as the dtype does.
        _ if site.node.outputs[..] == [DataType::DtFloat] => {
            ((limit as f32 - start as f32) / step as f32).ceil() as u64
        }
        _ => ((limit - start) / step).ceil() as u64,
    };
    site.set(0, [i64::try_from(length).unwrap_or(UNKNOWN)])
}

fn one_hot(site: &mut Site) -> Step {
    let mut dims = site.ranked(0)?.to_vec();
    dims.insert(dims::axis(site.attr_int("axis")?, dims.len() + 1)?, site.size_in(1));
    site.set(0, dims)
}

pub fn reshape(site: &mut Site) -> Step {
    let mut target = known(site.shape_in(1)?)?;
    // Sizes of 0 are left out on both sides if both have some, as the kernel does.
    let has_zero = target.contains(&0);
    let split = |dims: &[i64]| {
        let counted: Vec<i64> = dims.iter().copied().filter(|&size| size > 0 || size == 0 && !has_zero).collect();
        (dims::product(&counted), dims.iter().filter(|&&size| size < 0).count())
    };
    if let Some(source) = site.dims(0) {
        let ((have, open_in), (want, open_out)) = (split(source), split(&target));
        let is_left_to_fill = site.input(1).elements.contains(&Scalar::Int(UNKNOWN));
        let fits = match (open_in, open_out) {
            _ if have < 0 || want <= 0 => true,
            (0, 0) => dims::product(source) == dims::product(&target),
            (0, _) => has_zero || have % want == 0,
            _ => true,
        };
        if !fits {
            conflict!("{} elements do not fit shape {}", dims::product(source), dims::show(Some(&target)));
        }
        let is_solvable = open_in == 0 && open_out == 1 && have >= 0 && want > 0 && (!has_zero || is_left_to_fill);
        if let Some(open) = target.iter_mut().find(|size| **size < 0).filter(|_| is_solvable) {
            *open = have / want;
        }
    }
    site.set(0, target)
}

fn expand_dims(site: &mut Site) -> Step {
    let mut dims = site.ranked(0)?.to_vec();
    match site.int(1) {
        Some(axis) => dims.insert(dims::axis(axis, dims.len() + 1)?, 1),
        None => dims = vec![if dims.is_empty() { 1 } else { UNKNOWN }; dims.len() + 1],
    }
    site.set(0, dims)
}

fn squeeze(site: &mut Site) -> Step {
    let (sizes, axes) = (site.ranked(0)?, site.attr_ints("squeeze_dims")?);
    let mut is_dropped: Vec<bool> = sizes.iter().map(|&size| size == 1 && axes.is_empty()).collect();
    for &axis in axes {
        let axis = dims::axis(axis, sizes.len())?;
        if !matches!(sizes[axis], 1 | UNKNOWN) {
            conflict!("axis {axis} has size {}, not 1", sizes[axis]);
        }
        is_dropped[axis] = true;
    }
    let kept = sizes.iter().zip(is_dropped).filter(|(_, is_dropped)| !is_dropped).map(|(&size, _)| size);
    site.set(0, (dims::is_full(sizes) || !axes.is_empty()).then(|| kept.collect::<Vec<_>>()))
}

fn transpose(site: &mut Site) -> Step {
    let order = site.elements(1).or_else(|| Some(vec![Scalar::Unknown; site.dims(0)?.len()]));
    let order = known(order)?;
    if site.dims(0) == Some(&[]) {
        return site.set(0, []);
    }
    let sizes = site.with_rank(0, order.len())?;
    let size = |axis: &Scalar| axis.int().map_or(Ok(UNKNOWN), |axis| Ok(sizes[dims::axis(axis, sizes.len())?]));
    site.set(0, order.iter().map(size).collect::<Step<Vec<_>>>()?)
}

fn bitcast(site: &mut Site) -> Step {
    let width = |key: &str| known(site.attr_dtype(key)?.size()).map(|size| size as i64);
    let (mut dims, from, to) = (site.ranked(0)?.to_vec(), width("T")?, width("type")?);
    if from > to {
        dims.push(from / to);
    } else if from < to {
        dims::merge_size(site.split_last::<1>(0)?.1[0], to / from)?;
        dims.pop();
    }
    site.set(0, dims)
}

fn pack(site: &mut Site) -> Step {
    let common =
        site.inputs.iter().try_fold(None, |merged: Option<Vec<_>>, input| dims::merge(merged.as_deref(), input.dims()));
    let mut dims = known(common?)?;
    dims.insert(dims::axis(site.attr_int("axis")?, dims.len() + 1)?, site.inputs.len() as i64);
    let mut packed = Fact::from(dims);
    let joined = site.inputs.iter().filter(|input| !input.shape.subtypes.is_empty()).map(|&input| input.clone());
    packed.shape.subtypes = joined.reduce(|a, b| a.join(&b)).unwrap_or_default().shape.subtypes;
    site.set(0, packed)
}

/// The tensors and the axis are the arguments at these positions.
pub fn concatenate(site: &mut Site, tensors: usize, axis: usize) -> Step {
    let parts = site.argument(tensors);
    let rank = known(parts.clone().find_map(|part| site.dims(part)))?.len();
    let mut joined = vec![UNKNOWN; rank];
    if let Some(axis) = site.int(site.argument(axis).start) {
        let axis = dims::axis(axis, rank)?;
        joined[axis] = 0;
        for part in parts {
            let Some(sizes) = site.dims(part) else {
                joined[axis] = UNKNOWN;
                continue;
            };
            if sizes.len() != rank {
                conflict!("input {part} must have rank {rank}");
            }
            for (place, (total, &size)) in joined.iter_mut().zip(sizes).enumerate() {
                *total = if place == axis { dims::add(*total, size) } else { dims::merge_size(*total, size)? };
            }
        }
    }
    site.set(0, joined)
}

fn tile(site: &mut Site) -> Step {
    let counts = known(site.shape_in(1)?.or_else(|| Some(vec![UNKNOWN; site.dims(0)?.len()])))?;
    let sizes = site.with_rank(0, counts.len())?;
    site.set(0, sizes.into_iter().zip(counts).map(|(size, count)| dims::multiply(size, count)).collect::<Vec<_>>())
}

fn broadcast_to(site: &mut Site) -> Step {
    let mut target = known(site.shape_in(1)?)?;
    let source = site.dims(0).unwrap_or_default();
    if source.len() > target.len() {
        conflict!("input 0 must have rank {} or less", target.len());
    }
    for (size, &given) in target.iter_mut().rev().zip(source.iter().rev()).filter(|(_, given)| **given > 1) {
        *size = dims::merge_size(*size, given)?;
    }
    site.set(0, target)
}

fn broadcast_args(site: &mut Site) -> Step {
    let ([a], [b]) = (site.sizes(0)?, site.sizes(1)?);
    site.set(0, [if a.min(b) < 0 { UNKNOWN } else { a.max(b) }])
}

/// For each of two shapes, the axes that a gradient is summed over.
fn broadcast_gradient_args(site: &mut Site) -> Step {
    site.set_from(0, [UNKNOWN])?;
    let shapes = [known(site.ints(0))?, known(site.ints(1))?];
    let rank = shapes[0].len().max(shapes[1].len());
    let size = |shape: &[i64], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(1, |axis| shape[axis]);
    // Equal shapes reduce nothing. Otherwise every size of 1 counts.
    let is_reduced = |shape: &[i64], axis: usize| size(shape, axis) == 1 && shapes[0] != shapes[1];
    let axes = |shape: &Vec<i64>| {
        Fact::vector(
            (0..rank.min(MOST_ELEMENTS)).filter(|&axis| is_reduced(shape, axis)).map(|axis| Scalar::Int(axis as i64)),
        )
    };
    site.set_each(shapes.iter().map(axes))
}

/// `change` takes a size and the sum of its two paddings.
fn pad(site: &mut Site, change: fn(i64, i64) -> Step<i64>) -> Step {
    let [rank, pair] = site.sizes(1)?;
    dims::merge_size(pair, 2)?;
    let rank = dims::as_rank(rank);
    let mut sizes = site.with_rank(0, known(rank.or(site.dims(0).map(<[i64]>::len)))?)?;
    for (axis, size) in sizes.iter_mut().enumerate() {
        *size = change(*size, dims::add(site.size_at(1, 2 * axis), site.size_at(1, 2 * axis + 1)))?;
    }
    site.set(0, sizes)
}

/// Input 1 has a flag for each axis.
fn reverse(site: &mut Site) -> Step {
    site.set(0, site.dims(0))?;
    site.set(0, site.with_rank(0, known(dims::as_rank(site.sizes::<1>(1)?[0]))?)?)
}

fn reverse_sequence(site: &mut Site) -> Step {
    let ([batch], mut sizes) = (site.sizes(1)?, site.ranked(0)?.to_vec());
    let axis = dims::axis(site.attr_int("batch_dim")?, sizes.len())?;
    sizes[axis] = dims::merge_size(sizes[axis], batch)?;
    site.set(0, sizes)
}

fn diag_part(site: &mut Site) -> Step {
    let sizes = site.ranked(0)?;
    let (first, second) = sizes.split_at(sizes.len() / 2);
    site.set(0, dims::merge(Some(first), Some(second))?)
}

fn unravel_index(site: &mut Site) -> Step {
    let ([rank], indices) = (site.sizes(1)?, site.ranked(0)?);
    site.set(0, if indices.is_empty() { vec![rank] } else { vec![rank, dims::product(indices)] })
}

fn fingerprint(site: &mut Site) -> Step {
    site.set(0, [site.split_first(0)?.0, UNKNOWN])
}

fn sizes_of(x: &Value, dtype: DataType) -> Value {
    let sizes = Vec::from_iter((0..x.rank()).map(|axis| x.size_as(dtype, axis)));
    if sizes.is_empty() { Value::vector(dtype, []) } else { Value::stack(&sizes, 0) }
}

fn counted(call: &Call) -> Step<Value> {
    let [start, limit, step] = call.values();
    let length = if start.is_int() {
        let [start, limit, step] = [call.number(0)?, call.number(1)?, call.number(2)?];
        if step == 0 {
            conflict!("the step is 0");
        }
        if [start, limit].iter().any(|bound| is_open(bound.saturating_abs())) && (start, step) != (0, 1) {
            conflict!("{}", open_batch::NEEDS_FIXED);
        }
        start.abs_diff(limit).div_ceil(step.unsigned_abs()) as i64
    } else {
        ((&limit - &start) / &step).unary(Unary::Ceil).array()?.to_doubles()?.first().map_or(0, |&length| length as i64)
    };
    Ok(limit.iota(call.dtype(), length) * step + start)
}

fn squeezed(call: &Call) -> Step<Value> {
    // Without axes it also takes that of an open batch, if the batch is 1.
    if call.attr_ints("squeeze_dims")?.is_empty() && call.shape()?.iter().any(|&size| is_open(size)) {
        conflict!("it has no axes, and {}", open_batch::NEEDS_FIXED);
    }
    Ok(call.take(0).reshape(call.shape()?))
}

fn evenly_spaced(call: &Call) -> Step<Value> {
    let ([start, stop], count) = (call.values(), call.number(2)?);
    if is_open(count) {
        conflict!("{}", open_batch::NEEDS_FIXED);
    }
    let (numbers, last) = (start.iota(call.dtype(), count), count.saturating_sub(1).max(1) as f64);
    Ok(numbers.equal(last).select(&stop, &numbers * ((&stop - &start) / last) + start))
}

fn marked(call: &Call) -> Step<Value> {
    let [indices, depth, on, off] = call.values();
    let axis = dims::axis(call.attr_int("axis")?, indices.rank() + 1)?;
    let classes = depth.iota(DataType::DtInt64, call.number(1)?).along(axis, indices.rank() + 1);
    Ok(indices.expand(axis).cast(DataType::DtInt64).equal(classes).select(on, off))
}

fn transposed(call: &Call) -> Step<Value> {
    let x = call.take(0);
    Ok(if x.rank() == 0 { x } else { x.transpose(&call.axes(1, x.rank())?) })
}

fn joined(call: &Call, tensors: usize, axis: usize) -> Step<Value> {
    let parts = call.list(tensors);
    Ok(Value::concat(&parts, call.axis(call.argument(axis).start, known(parts.first())?.rank())?))
}

fn offsets(call: &Call) -> Step<Vec<Value>> {
    let (shapes, mut offsets) = (call.list(1), Vec::new());
    let first = known(shapes.first())?;
    let axis = call.axis(0, first.count() as usize)?;
    let others = |input: usize| call.numbers(input).ok().map(|sizes| [&sizes[..axis], &sizes[axis + 1..]].concat());
    if shapes.iter().any(|shape| shape.dims() != first.dims()) {
        conflict!("the shapes must have one rank");
    } else if (2..=shapes.len()).any(|input| others(1).zip(others(input)).is_some_and(|(a, b)| a != b)) {
        conflict!("the shapes may differ only along axis {axis}");
    }
    let is_axis = first.positions(call.dtype(), 0).equal(axis as f64).cast(call.dtype());
    let mut offset = Value::zeros(call.dtype(), first.dims());
    for shape in &shapes {
        offsets.push(offset.clone());
        offset = offset + shape * &is_axis;
    }
    Ok(offsets)
}

fn tiled(call: &Call) -> Step<Value> {
    let (x, counts) = (call.take(0), call.numbers(1)?);
    let with = |count: fn(i64) -> i64| {
        Vec::from_iter(counts.iter().zip(x.dims()).flat_map(|(&own, &size)| [count(own), size]))
    };
    Ok(x.reshape(&with(|_| 1)).broadcast_to(&with(|count| count)).reshape(call.shape()?))
}

fn broadcast_sizes(call: &Call) -> Step<Value> {
    let (shapes, sizes) = (call.values::<2>(), [call.numbers(0)?, call.numbers(1)?]);
    let rank = known(dims::broadcast(Some(&sizes[0]), Some(&sizes[1]))?)?.len();
    // Each size is taken from an input, so that an open one stays open.
    let size = |axis: usize| {
        let place = |side: usize| (axis + sizes[side].len()).checked_sub(rank);
        let side = usize::from(place(0).is_none_or(|own| sizes[0][own] == 1 && place(1).is_some()));
        shapes[side].slice(0, place(side).unwrap_or_default() as i64, 1)
    };
    Ok(if rank == 0 { call.value(0) } else { Value::concat(&Vec::from_iter((0..rank).map(size)), 0) })
}

/// For an op whose shape rule has found the elements too.
fn as_inferred(call: &Call) -> Step<Vec<Value>> {
    let vector = |port: usize| {
        Ok(Value::ints(
            call.dtype_of(port),
            call.shape_of(port)?,
            call.outputs[port].elements.iter().filter_map(|element| element.int()).collect(),
        ))
    };
    (0..call.outputs.len()).map(vector).collect()
}

/// What each axis gains before and after, from a matrix with a row for each.
pub fn margins(call: &Call, index: usize) -> Step<Vec<Padding>> {
    let numbers = call.numbers(index)?;
    if numbers.iter().any(|&number| number < 0) {
        conflict!("input {index} has a negative size");
    }
    Ok(numbers.as_chunks().0.iter().map(|&[before, after]| Padding { before, after, between: 0 }).collect())
}

fn padded(call: &Call, fill: &Value) -> Step<Value> {
    Ok(call.take(0).pad(fill, &margins(call, 1)?))
}

fn mirrored(call: &Call) -> Step<Value> {
    let (mut x, skipped) = (call.take(0), i64::from(call.text("mode") == "REFLECT"));
    for (axis, Padding { before, after, .. }) in margins(call, 1)?.into_iter().enumerate() {
        let mirror = |start: i64, length: i64| x.slice(axis, start, length).reverse(axis);
        x = Value::concat(
            &[mirror(skipped, before), x.clone(), mirror((x.size(axis) - skipped).saturating_sub(after), after)],
            axis,
        );
    }
    Ok(x)
}

fn rolled(call: &Call) -> Step<Value> {
    let (mut x, shifts) = (call.take(0), call.value(1).flatten().cast(DataType::DtInt64));
    for (place, axis) in
        (0..).zip(call.axes(2, x.rank())?).filter(|_| call.dims(0).is_some_and(|dims| !dims.contains(&0)))
    {
        let sources = x.iota(DataType::DtInt64, x.size(axis)) - shifts.at(0, place);
        x = x.take(axis, &super::elementwise::floor_remainder(sources, x.size_as(DataType::DtInt64, axis)));
    }
    Ok(x)
}

fn reversed_sequences(call: &Call) -> Step<Value> {
    let [x, lengths] = call.values();
    let (batch, time) =
        (dims::axis(call.attr_int("batch_dim")?, x.rank())?, dims::axis(call.attr_int("seq_dim")?, x.rank())?);
    let (steps, lengths) = (x.iota(lengths.dtype(), x.size(time)), lengths.expand(1));
    let sources = steps.less(&lengths).select(&lengths - &steps - 1.0, steps.clone());
    Ok(x.move_axis(batch, 0).take_in_batches(1, time + usize::from(time < batch), &sources).move_axis(0, batch))
}

fn inverse_permutation(order: Value) -> Value {
    let inverse =
        order.like(-1.0).broadcast_to(order.dims()).scatter(None, &order.expand(1), &order.positions(order.dtype(), 0));
    inverse.clone().provided(|| inverse.at_least(0.0), "the input is no permutation")
}

fn diagonal(call: &Call) -> Step<Value> {
    let count = dims::product(call.shape()?);
    Ok(call.value(0).flatten().strided(0, 0, count, count + 1).reshape(call.shape()?))
}
