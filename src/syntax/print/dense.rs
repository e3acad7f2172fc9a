//! Tensors.

use std::io;

use super::Printer;
use crate::base::content::{Content, little_endian};
use crate::ir::{AttributeData, Elements, Type, TypeData};

impl Printer<'_> {
    pub(super) fn elements(&mut self, elements: &Elements, ty: Type) -> io::Result<()> {
        let count = self.ir.element_count(ty).unwrap_or_default();
        let is_splat = matches!(elements, Elements::Splat(_))
            || matches!(elements, Elements::Strings(strings) if strings.len() == 1);
        let is_elided = !is_splat && self.style.elide_larger_than.is_some_and(|most| count > most);
        match elements {
            Elements::Proto(text) => {
                self.put("#tf_type<tensor_proto : ");
                self.hex("", &text.content)?;
            }
            _ if is_elided => self.put("dense_resource<__elided__"),
            &Elements::Resource(key) => {
                self.put("dense_resource<");
                self.identifier(&self.ir[key]);
            }
            Elements::Sparse(coordinates, values) => {
                self.put("sparse<");
                if let AttributeData::Elements(values, values_type) = &self.ir[*values]
                    && let Some(count @ 1..) = self.ir.element_count(*values_type).map(|count| count as i64)
                {
                    let rank = coordinates.len() as i64 / count;
                    self.nested(&[count, rank], &mut |printer, index| printer.number(coordinates[index]))?;
                    self.put(", ");
                    self.literal(values, *values_type)?;
                }
            }
            _ => {
                self.put("dense<");
                self.literal(elements, ty)?;
            }
        }
        self.put("> : ");
        self.ty(ty);
        Ok(())
    }

    fn literal(&mut self, elements: &Elements, ty: Type) -> io::Result<()> {
        let (element, dims) = (self.ir.element_type(ty), self.ir.dims(ty).unwrap_or_default());
        let count = self.ir.element_count(ty).unwrap_or_default();
        match elements {
            _ if count == 0 => {}
            Elements::Splat(one) => self.element(one, element),
            Elements::Strings(strings) if strings.len() == 1 => self.string(&strings[0]),
            Elements::Strings(strings) => self.nested(dims, &mut |printer, index| printer.string(&strings[index]))?,
            Elements::Dense(all) if self.style.hex_larger_than.is_some_and(|most| count > most) => {
                self.hex("", &all.content)?
            }
            Elements::Dense(all) => {
                let (bytes, size) = (all.content.to_bytes(), all.content.len() / count as usize);
                self.nested(dims, &mut |printer, index| printer.element(&bytes[index * size..][..size], element))?;
            }
            Elements::Sparse(..) | Elements::Resource(_) | Elements::Proto(_) => unreachable!("these have no literal"),
        }
        Ok(())
    }

    /// Prints the elements in lists inside lists, as `dims` has them.
    fn nested(&mut self, dims: &[i64], element: &mut impl FnMut(&mut Self, usize)) -> io::Result<()> {
        fn level<'a>(
            printer: &mut Printer<'a>,
            dims: &[i64],
            first: usize,
            element: &mut impl FnMut(&mut Printer<'a>, usize),
        ) -> io::Result<()> {
            let Some((&len, inner)) = dims.split_first() else {
                element(printer, first);
                return Ok(());
            };
            let stride = inner.iter().product::<i64>() as usize;
            printer.put("[");
            printer.try_comma_separated(0..len as usize, |printer, index| {
                level(printer, inner, first + index * stride, element)
            })?;
            printer.put("]");
            Ok(())
        }
        level(self, dims, 0, element)
    }

    #[inline]
    fn element(&mut self, bytes: &[u8], element: Type) {
        let TypeData::Complex(part) = self.ir[element] else { return self.scalar(little_endian(bytes), element) };
        for (opener, half) in ["(", ","].into_iter().zip(bytes.chunks(bytes.len() / 2)) {
            self.put(opener);
            self.scalar(little_endian(half), part);
        }
        self.put(")");
    }

    fn hex(&mut self, first_digits: &str, content: &Content) -> io::Result<()> {
        self.put("\"0x");
        self.put(first_digits);
        content.try_for_each_chunk(|chunk| {
            let start = self.buffer.len();
            self.buffer.resize(start + 2 * chunk.len(), 0);
            const_hex::encode_to_slice_upper(chunk, &mut self.buffer[start..])
                .expect("there are two digits for each byte");
            self.flush_if_full()
        })?;
        self.put("\"");
        Ok(())
    }

    /// The blobs of `dense_resource` attributes, after the module.
    pub(super) fn resources(&mut self) -> io::Result<()> {
        let mut blobs: Vec<_> = self.ir.resources.iter().map(|(&key, blob)| (&self.ir[key], blob)).collect();
        if blobs.is_empty() {
            return Ok(());
        }
        blobs.sort_unstable_by_key(|&(key, _)| key);
        self.put("{-# dialect_resources: { builtin: { ");
        self.try_comma_separated(blobs, |printer, (key, blob)| {
            printer.identifier(key);
            printer.put(": ");
            // An alignment of 16 suits every element type.
            printer.hex("10000000", blob)
        })?;
        self.put(" } } #-}\n");
        Ok(())
    }
}
