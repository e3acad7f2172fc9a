//! The values of small tensors, known in whole or in part, so that computed shapes are known too.

mod arithmetic;
mod layout;
mod search;

use super::dims;
use super::fact::{Element, Fact, MOST_ELEMENTS};
use super::site::Site;
use crate::base::content::{little_endian, sign_extend};
use crate::graph::{Tensor, Values};
use crate::proto::DataType;

/// Floats matter only as scales and bounds. Longer ones are weights.
const MOST_FLOATS: usize = 8;

/// Adds the elements of each output whose shape the rule has found to be small.
pub fn evaluate(site: &mut Site) {
    // An op with many outputs would otherwise read its inputs over and over.
    for (port, &dtype) in site.node.outputs.iter().enumerate().take(MOST_ELEMENTS) {
        let most = match dtype {
            DataType::DtInt32 | DataType::DtInt64 | DataType::DtBool => MOST_ELEMENTS,
            DataType::DtFloat | DataType::DtDouble => MOST_FLOATS,
            _ => 0,
        };
        let output = &site.outputs[port];
        let Some(dims) = output.dims().filter(|dims| (1..=most as i64).contains(&dims::product(dims))) else {
            site.outputs[port].elements.clear();
            continue;
        };
        if !output.elements.is_empty() {
            continue;
        }
        let found = elements(site, port, dims).filter(|found| found.len() as i64 == dims::product(dims));
        let mut found = found.unwrap_or_default();
        found.iter_mut().for_each(|element| *element = as_dtype(*element, dtype));
        if found.iter().any(|&element| element != Element::Unknown) {
            site.outputs[port].elements = found;
        }
    }
}

fn elements(site: &Site, port: usize, dims: &[i64]) -> Option<Vec<Element>> {
    let sizes = |dims: &[i64]| dims.iter().map(|&size| Element::of_size(size)).collect();
    let fill = |value: i64| Some(vec![Element::Int(value); dims::product(dims) as usize]);
    match site.op() {
        "Const" => constant(site),
        "Shape" | "ShapeN" => site.dims(port).map(sizes),
        "VariableShape" | "TensorListElementShape" => site.held(0).map(sizes),
        "Size" => Some(vec![Element::of_size(dims::product(site.dims(0)?))]),
        "Rank" => fill(site.dims(0)?.len() as i64),
        "ZerosLike" => fill(0),
        "OnesLike" => fill(1),
        _ if site.inputs.iter().all(|input| input.elements.is_empty()) => None,
        _ => layout::elements(site, port, dims)
            .or_else(|| search::elements(site, port, dims))
            .or_else(|| arithmetic::elements(site, dims)),
    }
}

fn constant(site: &Site) -> Option<Vec<Element>> {
    let tensor =
        Tensor::of_attr(site.node.attr("value")?)?.ok().filter(|tensor| tensor.dtype == site.node.outputs[0])?;
    let bytes = match tensor.values().ok()? {
        Values::Splat(one) => one,
        Values::Dense(all) => all.to_bytes(),
        Values::Strings(_) | Values::Opaque => return None,
    };
    let element = |bytes: &[u8]| match (tensor.dtype, little_endian(bytes)) {
        (DataType::DtFloat, bits) => Element::of_float(f32::from_bits(bits as u32).into()),
        (DataType::DtDouble, bits) => Element::Float(bits),
        (_, bits) => Element::Int(sign_extend(bits, 8 * bytes.len() as u32)),
    };
    Some(bytes.chunks(tensor.dtype.size()?).cycle().take(tensor.count as usize).map(element).collect())
}

/// Converts as Cast does. What would wrap around is unknown.
fn as_dtype(element: Element, dtype: DataType) -> Element {
    const LARGEST_WHOLE: f64 = (1u64 << 62) as f64;
    match (element, element.float(), dtype) {
        (Element::Int(value), _, DataType::DtBool) => Element::Int((value != 0).into()),
        (Element::Int(value), _, DataType::DtFloat) => Element::of_float((value as f32).into()),
        (Element::Int(value), _, DataType::DtDouble) => Element::of_float(value as f64),
        (Element::Int(value), _, DataType::DtInt32) if i32::try_from(value).is_err() => Element::Unknown,
        (_, None, _) | (_, _, DataType::DtDouble) => element,
        (_, Some(value), DataType::DtBool) => Element::Int((value != 0.0).into()),
        (_, Some(value), DataType::DtFloat) => Element::of_float((value as f32).into()),
        (_, Some(value), _) if value.abs() < LARGEST_WHOLE => as_dtype(Element::Int(value as i64), dtype),
        _ => Element::Unknown,
    }
}

/// An element for each index of a small shape, in row-major order.
fn generate(dims: &[i64], mut element: impl FnMut(&[i64]) -> Option<Element>) -> Option<Vec<Element>> {
    let mut index = vec![0; dims.len()];
    let next = |_| {
        let found = element(&index).unwrap_or(Element::Unknown);
        for (position, &size) in index.iter_mut().zip(dims).rev() {
            *position = (*position + 1) % size;
            if *position != 0 {
                break;
            }
        }
        found
    };
    Some((0..dims::product(dims)).map(next).collect())
}

/// The element at `index`, if that is inside the tensor.
fn at(fact: &Fact, index: impl IntoIterator<Item = i64>) -> Option<Element> {
    let (mut index, mut flat) = (index.into_iter(), 0);
    for &size in fact.dims().filter(|_| !fact.elements.is_empty())? {
        flat = flat * size + index.next().filter(|position| (0..size).contains(position))?;
    }
    fact.elements.get(flat as usize).copied()
}

/// The element at `index` of the tensor repeated without end, which is how it broadcasts and tiles.
fn repeated_at(fact: &Fact, index: &[i64]) -> Option<Element> {
    let dims = fact.dims().filter(|_| !fact.elements.is_empty())?;
    at(fact, index[index.len().checked_sub(dims.len())?..].iter().zip(dims).map(|(position, size)| position % size))
}

/// `index` with `position` at `axis`.
fn moved(index: &[i64], axis: usize, position: i64) -> impl Iterator<Item = i64> {
    index.iter().enumerate().map(move |(place, &old)| if place == axis { position } else { old })
}
