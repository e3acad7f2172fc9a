//! `dense` and `sparse` tensors.

use bytes::Bytes;

use super::Parser;
use crate::base::content::{Content, little_endian};
use crate::base::error::{Error, Result, bail};
use crate::base::limits;
use crate::ir::{AttributeData, Elements, Type, TypeData};

impl Parser<'_> {
    /// "<" body ">" ":" type. The type says how to read the body, so the body is skipped at first.
    pub(super) fn elements(
        &mut self,
        start: usize,
        body: impl FnOnce(&mut Self, Type) -> Result<Elements>,
    ) -> Result<AttributeData> {
        let at_body = self.lexer;
        self.lexer.bracketed("<")?;
        self.lexer.expect(":")?;
        let (at_type, ty) = (self.lexer.position(), self.ty()?);
        if !self.has_readable_elements(ty) {
            return Ok(AttributeData::Opaque(self.opaque_since(start)));
        } else if self.ir.element_count(ty).is_none() {
            return Err(Error::new("elements literal type must be a tensor with a static shape that can be counted")
                .at(at_type));
        }
        let after = std::mem::replace(&mut self.lexer, at_body);
        self.lexer.expect("<")?;
        let elements = body(self, ty).map_err(|error| error.at(at_body.position()))?;
        self.lexer.expect(">")?;
        self.lexer = after;
        Ok(AttributeData::Elements(elements, ty))
    }

    /// False for a vector, and for a tensor of numbers that TensorFlow lacks.
    fn has_readable_elements(&self, ty: Type) -> bool {
        let element = self.ir.element_type(ty);
        match &self.ir[element] {
            TypeData::Int { .. } | TypeData::Complex(_) => self.ir.element_size(element).is_some(),
            // A dialect's types hold strings.
            TypeData::Opaque(text) => text.starts_with('!'),
            _ => true,
        }
    }

    /// dense = [ hex-string | literal ]
    pub(super) fn dense(&mut self, ty: Type) -> Result<Elements> {
        let (element, count) = (self.ir.element_type(ty), self.ir.element_count(ty).unwrap_or_default());
        if let Some(size) = self.ir.element_size(element).filter(|_| self.lexer.sees("\"")) {
            return self.hex_elements(element, size, count);
        }
        let (shape, elements) = self.literal(element)?;
        let dims = self.ir.dims(ty).unwrap_or_default();
        match shape {
            // An empty list stands for any shape without elements, and so does a lone value.
            Some(shape) if shape != dims && !(count == 0 && shape.contains(&0)) => {
                bail!("inferred shape of elements literal ({shape:?}) does not match type ({dims:?})")
            }
            _ => Ok(elements),
        }
    }

    fn hex_elements(&mut self, element: Type, size: usize, count: u64) -> Result<Elements> {
        let mut content = self.hex_string()?;
        let len = content.len() as u64;
        let is_bool = matches!(self.ir[element], TypeData::Int { bits: 1, .. });
        if len == size as u64 && count > 0 {
            let one = content.to_bytes();
            return Ok(Elements::Splat(if is_bool { vec![u8::from(one[0] != 0)].into() } else { one }));
        } else if is_bool && len != count && len == count.div_ceil(8) {
            // Older MLIR packs eight to a byte.
            let packed = content.to_bytes();
            content =
                Content::raw((0..count as usize).map(|index| packed[index / 8] >> (index % 8) & 1).collect::<Vec<_>>());
        } else if Some(len) != count.checked_mul(size as u64) {
            bail!("elements hex data size is invalid for provided type: {len} bytes for {count} elements of {size}");
        }
        Ok(Elements::of_numbers(content, size))
    }

    /// literal = value | "[" [ literal { "," literal } ] "]". Returns the shape, or `None` for a lone value.
    fn literal(&mut self, element: Type) -> Result<(Option<Vec<i64>>, Elements)> {
        let (mut numbers, mut strings) = (Vec::new(), Vec::new());
        let mut shape = Vec::new();
        if self.lexer.sees(">") {
            shape.push(0);
        } else {
            self.nested_lists(0, &mut shape, &mut None, &mut |parser| {
                parser.element(element, &mut numbers, &mut strings)
            })?;
        }
        Ok(((!shape.is_empty()).then_some(shape), self.gather(element, numbers, strings)?))
    }

    /// `rank` is the depth at which values stand, once one has been seen.
    fn nested_lists(
        &mut self,
        depth: usize,
        shape: &mut Vec<i64>,
        rank: &mut Option<usize>,
        value: &mut impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let start = self.lexer.position();
        let uneven =
            || Err(Error::new("tensor literal is invalid; ranks are not consistent between elements").at(start));
        if !self.lexer.eat("[") {
            return if *rank.get_or_insert(depth) == depth && shape.len() == depth { value(self) } else { uneven() };
        } else if depth == limits::RANK || rank.is_some_and(|rank| depth >= rank) {
            return uneven();
        }
        if shape.len() == depth {
            shape.push(-1);
        }
        let mut len = 0;
        self.list("]", |parser| {
            len += 1;
            parser.nested_lists(depth + 1, shape, rank, value)
        })?;
        if ![-1, len].contains(&std::mem::replace(&mut shape[depth], len)) { uneven() } else { Ok(()) }
    }

    /// value = number | "(" number "," number ")" | string
    #[inline]
    fn element(&mut self, element: Type, numbers: &mut Vec<u8>, strings: &mut Vec<Bytes>) -> Result<()> {
        let Some(size) = self.ir.element_size(element) else {
            return self.string_bytes().map(|string| strings.push(string));
        };
        let TypeData::Complex(part) = self.ir[element] else {
            return self.scalar(element).map(|bits| numbers.extend_from_slice(&bits.to_le_bytes()[..size]));
        };
        for opener in ["(", ","] {
            self.lexer.expect(opener)?;
            numbers.extend_from_slice(&self.scalar(part)?.to_le_bytes()[..size / 2]);
        }
        self.lexer.expect(")")
    }

    fn gather(&self, element: Type, numbers: Vec<u8>, mut strings: Vec<Bytes>) -> Result<Elements> {
        if let Some(size) = self.ir.element_size(element) {
            return Ok(Elements::of_numbers(Content::raw(numbers), size));
        }
        if strings.iter().all(|string| *string == strings[0]) {
            strings.truncate(1);
        }
        Ok(Elements::Strings(strings.into()))
    }

    /// sparse = [ literal "," ( literal | hex-string ) ]: the coordinates, then the values.
    pub(super) fn sparse(&mut self, ty: Type) -> Result<Elements> {
        let dims = self.ir.dims(ty).unwrap_or_default().to_vec();
        let index_type = self.ir.int_type(64);
        let (shape, indices) = self.literal(index_type)?;
        let count = shape.as_ref().map_or(1, |shape| shape[0]);
        let len = count as usize * dims.len();
        if shape.is_some_and(|shape| shape.len() > 2 || shape.iter().product::<i64>() as usize != len) {
            bail!("sparse indices must be a list of coordinates, each of {} numbers", dims.len());
        }
        let coordinates: Vec<i64> = match indices {
            Elements::Splat(one) => vec![little_endian(&one) as i64; len],
            Elements::Dense(all) => all.content.to_bytes().chunks(8).map(|bytes| little_endian(bytes) as i64).collect(),
            _ => unreachable!("integers are numbers"),
        };
        if coordinates.iter().zip(dims.iter().cycle()).any(|(coordinate, &dim)| !(0..dim).contains(coordinate)) {
            bail!("a sparse index is not contained within the value shape {dims:?}");
        }
        if !self.lexer.sees(">") {
            self.lexer.expect(",")?;
        }
        let values_type = self.ir.tensor_type(Some(&[count]), self.ir.element_type(ty));
        let values = self.dense(values_type)?;
        Ok(Elements::Sparse(coordinates.into(), self.ir.intern_attr(AttributeData::Elements(values, values_type))))
    }
}
