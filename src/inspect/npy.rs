//! NumPy's `.npy` format, version 1.0.

use std::io::{BufWriter, Write};

use crate::base::error::{Error, Result, bail};
use crate::base::float::FloatFormat;
use crate::base::limits;
use crate::proto::Number;
use crate::tensor::{Element, Tensor};

/// The most dimensions that NumPy 2 has.
const MOST_DIMS: usize = 64;

pub fn write(tensor: &Tensor, out: &mut dyn Write) -> Result<()> {
    let (dtype, dims) = (tensor.dtype(), tensor.shape());
    if dims.len() > MOST_DIMS {
        bail!("the tensor has {} dimensions, and NumPy takes {MOST_DIMS}", dims.len());
    }
    let size = dtype.size().unwrap_or_default();
    // NumPy's kind and width, and whether the stored bytes are those.
    let (kind, width, is_native) = match dtype.number() {
        Some(Number::Bool) => ('b', 1, false),
        Some(Number::Int { bits, is_signed }) => (if is_signed { 'i' } else { 'u' }, size, bits >= 8),
        Some(Number::Float(FloatFormat::F16 | FloatFormat::F32 | FloatFormat::F64)) => ('f', size, true),
        Some(Number::Float(_)) => ('f', 4, false),
        Some(Number::Complex(_)) => ('c', size, true),
        None => ('S', string_width(tensor)?, true),
    };
    let total = tensor.count().saturating_mul(width as u64);
    let is_filled = tensor.is_splat() || kind == 'S';
    if is_filled && total > limits::TENSOR_EXPANSION {
        bail!("repeating and padding values would fill {total} bytes, and the limit is {}", limits::TENSOR_EXPANSION);
    }
    let mut out = BufWriter::new(out);
    out.write_all(&header(kind, width, dims))?;
    if let Some(bytes) = tensor.stored_bytes().filter(|_| is_native && !is_filled) {
        out.write_all(bytes)?;
        return Ok(out.flush()?);
    }
    let mut cell = Vec::with_capacity(width);
    for index in 0..tensor.count() {
        cell.clear();
        match tensor.element(index) {
            Element::Bool(value) => cell.push(value.into()),
            Element::Int(value) if !is_native => cell.push(value as u8),
            Element::Float(value, _) if !is_native => cell.extend((value as f32).to_le_bytes()),
            _ => cell.extend(tensor.element_bytes(index)),
        }
        cell.resize(width, 0);
        out.write_all(&cell)?;
    }
    Ok(out.flush()?)
}

fn string_width(tensor: &Tensor) -> Result<usize> {
    let strings = || (0..tensor.stored_count()).map(|index| tensor.element_bytes(index));
    if let Some(index) = strings().position(|string| string.ends_with(&[0])) {
        return Err(Error::new(format!("string {index} ends in a zero byte, which NumPy would drop"))
            .with_hint("`graphdef tensor --json --all` prints strings exactly".to_owned()));
    }
    Ok(strings().map(<[u8]>::len).fold(1, usize::max))
}

fn header(kind: char, width: usize, dims: &[i64]) -> Vec<u8> {
    const MAGIC: &[u8] = b"\x93NUMPY\x01\x00";
    let order = if width == 1 || kind == 'S' { '|' } else { '<' };
    let shape: String = dims.iter().map(|dim| format!("{dim},")).collect();
    let text = format!("{{'descr': '{order}{kind}{width}', 'fortran_order': False, 'shape': ({shape})}}");
    // The data starts at a multiple of 64, after the magic, two bytes of length, the text and a newline.
    let len = (MAGIC.len() + 2 + text.len() + 1).next_multiple_of(64) - MAGIC.len() - 2;
    [MAGIC, &(len as u16).to_le_bytes(), format!("{text:0$}\n", len - 1).as_bytes()].concat()
}
