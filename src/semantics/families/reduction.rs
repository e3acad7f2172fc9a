//! Reductions, scans, segments, sorting and counting.

use super::Facet::{Code, Computes, ComputesAll, Is, Maps, Patterns};
use super::Family;
use super::elementwise::like_first;
use super::slice::{after_prefix, rows_by};
use crate::primitives::{Binary, Padding, Value};
use crate::proto::{DataType, Dims};
use crate::semantics::Trait;
use crate::semantics::call::Call;
use crate::semantics::dims::{self, Step, UNKNOWN, conflict, known};
use crate::semantics::site::Site;

pub const OPS: Family = &[
    (Code(reduce), "Sum Prod Mean Min Max All Any EuclideanNorm ReduceJoin"),
    (Code(arg_extreme), "ArgMax ArgMin"),
    (Code(like_first), "Cumsum Cumprod CumulativeLogsumexp"),
    (Patterns("-> []"), "L2Loss"),
    (Patterns("[?,..s] [?] -> [?,..s]"), "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum"),
    (
        Code(unsorted_segments),
        "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum UnsortedSegmentJoin SegmentMaxV2
         SegmentMinV2 SegmentProdV2 SegmentSumV2",
    ),
    (Patterns("[?,..s] [n] [n] -> [?,..s]"), "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum"),
    (
        Patterns("[?,..s] [n] [n] -> [$3,..s]"),
        "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments SparseSegmentSumWithNumSegments
         SparseSegmentMeanGrad SparseSegmentSqrtNGrad SparseSegmentSumGrad",
    ),
    (
        Patterns("[?,..s] [n] [n] -> [?,..s] [?]"),
        "SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2 SparseSegmentSumGradV2",
    ),
    (Code(|site| top(site, site.attr_int("k")?.max(UNKNOWN))), "TopK"),
    (Code(|site| top(site, site.size_in(1))), "TopKV2"),
    (Code(approximate_top), "ApproxTopK"),
    (Patterns("[b,?] -> [b,@k]"), "TopKUnique TopKWithUnique"),
    (Patterns("[b,?] -> [b]"), "KthOrderStatistic"),
    (Patterns("[..b,?] -> b"), "NthElement"),
    (Patterns("[b,?] [b] -> [b]"), "InTopK InTopKV2"),
    (Patterns("s -> s"), "IsotonicRegression"),
    (Patterns("[m,n] -> [m,n]"), "MakeUnique"),
    (Patterns("-> [$1]"), "Bincount"),
    (Patterns("-> [$2]"), "HistogramFixedWidth"),
    (Code(dense_bincount), "DenseBincount"),
    (Code(sparse_bincount), "SparseBincount"),
    (Patterns("-> [?,$2]"), "RaggedBincount"),
    (Computes(|call| combined(call, Binary::Add)), "Sum"),
    (Computes(|call| combined(call, Binary::Multiply)), "Prod"),
    (Computes(|call| combined(call, Binary::Maximum)), "Max"),
    (Computes(|call| combined(call, Binary::Minimum)), "Min"),
    (Computes(|call| combined(call, Binary::And)), "All"),
    (Computes(|call| combined(call, Binary::Or)), "Any"),
    (Computes(|call| over_axes(call, Value::mean)), "Mean"),
    (Computes(|call| over_axes(call, |x, axes| (x * x.conjugate()).sum(axes).sqrt())), "EuclideanNorm"),
    (Maps(|x| x.widened(|x| x.square().flatten().sum(&[0]) * 0.5)), "L2Loss"),
    (Computes(|call| first_extreme(call, Binary::Maximum)), "ArgMax"),
    (Computes(|call| first_extreme(call, Binary::Minimum)), "ArgMin"),
    (Computes(|call| running(call, Binary::Add)), "Cumsum"),
    (Computes(|call| running(call, Binary::Multiply)), "Cumprod"),
    (Computes(|call| segments(call, Binary::Add, call.number(2)?)), "UnsortedSegmentSum SegmentSumV2"),
    (Computes(|call| segments(call, Binary::Multiply, call.number(2)?)), "UnsortedSegmentProd SegmentProdV2"),
    (Computes(|call| segments(call, Binary::Maximum, call.number(2)?)), "UnsortedSegmentMax SegmentMaxV2"),
    (Computes(|call| segments(call, Binary::Minimum, call.number(2)?)), "UnsortedSegmentMin SegmentMinV2"),
    (Computes(|call| Ok(sorted_segments(call, Binary::Add)?.0)), "SegmentSum"),
    (Computes(|call| Ok(sorted_segments(call, Binary::Multiply)?.0)), "SegmentProd"),
    (
        Computes(|call| {
            sorted_segments(call, Binary::Add).map(|(sums, sizes)| sums / sizes.max(1.0).cast(call.dtype()))
        }),
        "SegmentMean",
    ),
    (Computes(|call| sorted_segments(call, Binary::Maximum).map(zero_where_empty)), "SegmentMax"),
    (Computes(|call| sorted_segments(call, Binary::Minimum).map(zero_where_empty)), "SegmentMin"),
    (Computes(sparse_segments), "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN"),
    (ComputesAll(largest), "TopK TopKV2"),
    (Computes(nth), "NthElement"),
    (Computes(|call| Ok(is_among_largest(call, Value::int(DataType::DtInt64, call.attr_int("k")?)))), "InTopK"),
    (Computes(|call| Ok(is_among_largest(call, call.value(2).cast(DataType::DtInt64)))), "InTopKV2"),
    (Computes(bin_counts), "Bincount DenseBincount"),
    (Computes(histogram), "HistogramFixedWidth"),
    (
        Is(Trait::NeedsValues),
        "SegmentSum SegmentProd SegmentMean SegmentMax SegmentMin SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN",
    ),
];

/// The shape of `source` reduced over the axes in input `axes`.
pub fn reduced(site: &Site, source: Option<&[i64]>, axes: usize) -> Step<Dims> {
    let (sizes, keeps_dims) = (known(source)?, site.flag("keep_dims"));
    let Some(axes) = site.ints(axes) else {
        let is_one_axis = site.dims(axes).is_some_and(|dims| dims::product(dims) == 1);
        let rank = if keeps_dims { Some(sizes.len()) } else { sizes.len().checked_sub(1).filter(|_| is_one_axis) };
        return Ok(rank.map(|rank| vec![UNKNOWN; rank]));
    };
    let mut kept: Vec<Option<i64>> = sizes.iter().copied().map(Some).collect();
    for axis in axes {
        kept[dims::axis(axis, sizes.len())?] = keeps_dims.then_some(1);
    }
    Ok(Some(kept.into_iter().flatten().collect()))
}

fn reduce(site: &mut Site) -> Step {
    site.set(0, reduced(site, site.dims(0), 1)?)
}

fn arg_extreme(site: &mut Site) -> Step {
    let mut sizes = site.ranked(0)?.to_vec();
    match site.int(1) {
        Some(axis) if sizes.len() > 1 => {
            sizes.remove(dims::axis(axis, sizes.len())?);
        }
        _ => sizes = vec![UNKNOWN; sizes.len().saturating_sub(1)],
    }
    site.set(0, sizes)
}

fn unsorted_segments(site: &mut Site) -> Step {
    site.set(0, dims::chain([Some(&[site.size_in(2)]), after_prefix(site, 0, 1)?.as_deref()]))
}

fn top(site: &mut Site, count: i64) -> Step {
    let (batch, [length]) = site.split_last(0)?;
    if (0..count).contains(&length) {
        conflict!("size {length} is too small to take the top {count} of");
    }
    site.set_from(0, dims::chain([batch, Some(&[count])]))
}

fn approximate_top(site: &mut Site) -> Step {
    let mut sizes = site.ranked(0)?.to_vec();
    let axis = dims::axis(site.attr_int("reduction_dimension")?, sizes.len())?;
    sizes[axis] = if site.flag("aggregate_to_topk") { site.attr_int("k")?.max(UNKNOWN) } else { UNKNOWN };
    site.set_from(0, sizes)
}

fn dense_bincount(site: &mut Site) -> Step {
    match *site.ranked(0)? {
        [rows, _] => site.set(0, [rows, site.size_in(1)]),
        [] | [_] => site.set(0, [site.size_in(1)]),
        _ => Ok(()),
    }
}

fn sparse_bincount(site: &mut Site) -> Step {
    match *site.ranked(2)? {
        [2] => site.set(0, [site.size_at(2, 0), site.size_in(3)]),
        [1] => site.set(0, [site.size_in(3)]),
        _ => Ok(()),
    }
}

fn over_axes(call: &Call, reduce: impl Fn(&Value, &[usize]) -> Value) -> Step<Value> {
    let x = call.take(0);
    Ok(reduce(&x, &call.axes(1, x.rank())?).reshape(call.shape()?))
}

fn combined(call: &Call, op: Binary) -> Step<Value> {
    over_axes(call, |x, axes| x.clone().widened(|x| x.reduce(op, axes)))
}

fn first_extreme(call: &Call, op: Binary) -> Step<Value> {
    let x = call.take(0);
    let axis = call.axis(1, x.rank())?;
    if x.size(axis) == 0 {
        conflict!("axis {axis} is empty");
    }
    // A NaN never wins.
    let x = if x.is_float() { x.is_nan().select(x.neutral(op), x.clone()) } else { x };
    let positions = x.positions(DataType::DtInt32, axis);
    let candidates = x.equal(x.reduce_keeping(op, &[axis])).select(&positions, positions.neutral(Binary::Minimum));
    Ok(candidates.reduce(Binary::Minimum, &[axis]).cast(call.dtype()))
}

fn running(call: &Call, op: Binary) -> Step<Value> {
    let x = call.take(0);
    let axis = call.axis(1, x.rank())?;
    let turned = |x: Value| if call.flag("reverse") { x.reverse(axis) } else { x };
    let delay = i64::from(call.flag("exclusive"));
    Ok(turned(
        turned(x.clone())
            .pad_axis(&x.neutral(op), axis, Padding { before: delay, after: -delay, between: 0 })
            .scan(op, axis),
    ))
}

/// Combines the rows of `x` that have one id. A negative id drops its row.
fn by_segment(x: &Value, ids: &Value, op: Binary, count: i64) -> Value {
    by_segment_from(x.neutral(op), x, ids, op, count)
}

/// Like [`by_segment`], with `start` as the first value of each segment.
fn by_segment_from(start: Value, x: &Value, ids: &Value, op: Binary, count: i64) -> Value {
    let rows = rows_by(x, ids);
    start.broadcast_to(&[&[count], rows.dims().get(1..).unwrap_or_default()].concat()).scatter(
        Some(op),
        &ids.flatten().expand(1),
        &rows,
    )
}

fn segments(call: &Call, op: Binary, count: i64) -> Step<Value> {
    let [x, ids] = call.values();
    let is_inside = || {
        if ids.is_traced() {
            ids.clone()
        } else {
            ids.clone().cast(DataType::DtInt64).less(Value::int(DataType::DtInt64, count))
        }
    };
    // These ops start from the largest finite number, and the sorted ones from infinity.
    let start = match op {
        Binary::Maximum | Binary::Minimum => Value::extremes(x.dtype())[usize::from(op == Binary::Minimum)].clone(),
        _ => x.neutral(op),
    };
    Ok(by_segment_from(start, &x, &ids, op, count).provided(is_inside, "an id is past the last segment"))
}

/// The result for each segment, and how many rows it has.
fn sorted(x: &Value, ids: &Value, op: Binary) -> Step<(Value, Value)> {
    let numbers = ids.array()?.elements::<i64>()?;
    if !numbers.is_sorted() || numbers.first().is_some_and(|&first| first < 0) {
        conflict!("the ids of the segments must rise from 0");
    }
    let count = numbers.last().map_or(0, |last| last.saturating_add(1));
    let sizes = by_segment(&ids.like(1.0).broadcast_to(ids.dims()), ids, Binary::Add, count);
    Ok((by_segment(x, ids, op, count), sizes.extended(x.rank())))
}

fn sorted_segments(call: &Call, op: Binary) -> Step<(Value, Value)> {
    sorted(&call.value(0), &call.value(1), op)
}

fn zero_where_empty((results, sizes): (Value, Value)) -> Value {
    sizes.equal(0.0).select(0.0, results)
}

fn sparse_segments(call: &Call) -> Step<Value> {
    let [x, picked, ids] = call.values();
    let (sums, sizes) = sorted(&x.take(0, &picked), &ids, Binary::Add)?;
    let sizes = sizes.max(1.0).cast(x.dtype());
    Ok(match call.op() {
        "SparseSegmentMean" => sums / sizes,
        "SparseSegmentSqrtN" => sums / sizes.sqrt(),
        _ => sums,
    })
}

fn largest(call: &Call) -> Step<Vec<Value>> {
    let (x, count) = (call.take(0), *known(call.shape()?.last())?);
    let (order, length) = (x.order(), x.size(x.last()));
    let places = if call.flag("sorted") || !(2..length).contains(&count) {
        order.slice(x.last(), 0, count)
    } else {
        let known = order.array().map_err(|_| {
            "StableHLO cannot give the order that TensorFlow does without 'sorted'; set that to true".to_owned()
        })?;
        let rows = known.elements::<i64>()?;
        Value::ints(
            DataType::DtInt32,
            call.shape()?,
            rows.chunks(length as usize).flat_map(|row| in_heap_order(row, count as usize)).collect(),
        )
    };
    Ok(vec![x.take_in_batches(x.last(), x.last(), &places), places.cast(call.dtype_of(1))])
}

/// The first `count` places of `order`, as TensorFlow leaves them when they need not be sorted: in a heap of the best so
/// far, with the worst on top.
fn in_heap_order(order: &[i64], count: usize) -> Vec<i64> {
    fn sink(heap: &mut [usize], mut place: usize) {
        while let Some(child) = (2 * place + 1..heap.len().min(2 * place + 3))
            .max_by_key(|&child| heap[child])
            .filter(|&child| heap[child] > heap[place])
        {
            heap.swap(place, child);
            place = child;
        }
    }
    let mut ranks = vec![0; order.len()];
    for (rank, &place) in order.iter().enumerate() {
        ranks[place as usize] = rank;
    }
    let mut heap = ranks[..=count].to_vec();
    for place in (0..=count / 2).rev() {
        sink(&mut heap, place);
    }
    heap.swap_remove(0);
    sink(&mut heap, 0);
    for &rank in &ranks[count + 1..] {
        if rank < heap[0] {
            heap.swap_remove(0);
            sink(&mut heap, 0);
            let mut place = heap.len();
            heap.push(rank);
            while place > 0 && heap[(place - 1) / 2] < heap[place] {
                heap.swap(place, (place - 1) / 2);
                place = (place - 1) / 2;
            }
        }
    }
    heap.into_iter().map(|rank| order[rank]).collect()
}

fn nth(call: &Call) -> Step<Value> {
    let (x, n) = (call.take(0), call.number(1)?);
    let place = if call.flag("reverse") { n } else { (x.size(x.last()) - 1).saturating_sub(n) };
    Ok(x.take_in_batches(x.last(), x.last(), &x.order().at(x.last(), place)))
}

fn is_among_largest(call: &Call, count: Value) -> Value {
    let [scores, classes] = call.values();
    let is_class = classes.expand(1).equal(scores.positions(classes.dtype(), 1));
    let own = is_class.select(&scores, scores.like(0.0)).reduce_keeping(Binary::Add, &[1]);
    let is_valid = is_class.reduce(Binary::Or, &[1]) & scores.is_finite().reduce(Binary::And, &[1]);
    scores.greater(own).cast(DataType::DtInt64).sum(&[1]).less(count) & is_valid
}

fn bin_counts(call: &Call) -> Step<Value> {
    let [bins, _, weights] = call.values();
    let weights = if weights.count() == 0 { weights.like(1.0).broadcast_to(bins.dims()) } else { weights };
    let places = match call.shape()?.len() {
        2 => Value::stack(&[bins.positions(bins.dtype(), 0).broadcast_to(bins.dims()), bins.clone()], 2),
        _ => bins.expand(bins.rank()),
    };
    let counts = Value::zeros(call.dtype(), call.shape()?).scatter(Some(Binary::Add), &places, &weights);
    Ok(if call.flag("binary_output") { counts.min(1.0) } else { counts }
        .provided(|| bins.at_least(0.0), "a bin is negative"))
}

fn histogram(call: &Call) -> Step<Value> {
    let (count, range) = (call.number(2)?, call.value(1).cast(DataType::DtDouble));
    let (low, high) = (range.at(0, 0), range.at(0, 1));
    let bins = ((call.value(0).cast(DataType::DtDouble) - &low) / ((high - &low) / count as f64))
        .clamp(0.0, count as f64 - 1.0);
    Ok(by_segment(
        &Value::int(call.dtype(), 1).broadcast_to(bins.dims()),
        &bins.clone().cast(DataType::DtInt64),
        Binary::Add,
        count,
    ))
}
