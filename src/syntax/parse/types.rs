//! Types.

use super::alias::Target;
use super::{Parser, ascii};
use crate::base::error::{Error, Result, nearest, quoted};
use crate::base::limits;
use crate::ir::{FLOAT_TYPES, Sign, TF_TYPES, Type, TypeData};
use crate::syntax::name::Name;

impl Parser<'_> {
    /// type = function-type | dialect-type | "tensor<" shape type ">" | "complex<" type ">" | keyword
    pub(super) fn ty(&mut self) -> Result<Type> {
        self.nested(|parser| {
            let data = match parser.lexer.peek() {
                Some(b'(') => {
                    let (inputs, results) = parser.function_type()?;
                    TypeData::Function { inputs: inputs.into(), results: results.into() }
                }
                Some(b'!') => return parser.dialect_type(),
                _ => parser.builtin_type()?,
            };
            Ok(parser.module.intern_type(data))
        })
    }

    /// function-type = "(" types ")" "->" ( type | "(" types ")" )
    pub(super) fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        self.lexer.expect("(")?;
        let inputs = self.collect(")", Self::ty)?;
        self.lexer.expect("->")?;
        Ok((inputs, if self.lexer.eat("(") { self.collect(")", Self::ty)? } else { vec![self.ty()?] }))
    }

    /// type { "," type }
    pub(super) fn types(&mut self) -> Result<Vec<Type>> {
        let mut types = vec![self.remembered_type()?];
        while self.lexer.eat(",") {
            types.push(self.remembered_type()?);
        }
        Ok(types)
    }

    fn builtin_type(&mut self) -> Result<TypeData> {
        let before = self.lexer;
        let word = self.lexer.word();
        if let Some(&(_, format)) = FLOAT_TYPES.iter().find(|(name, _)| name.as_bytes() == word) {
            return Ok(TypeData::Float(format));
        }
        let width = |digits: &[u8]| ascii(digits).parse::<u32>().ok();
        Ok(match word {
            b"tensor" => self.tensor_type()?,
            b"complex" => {
                self.lexer.expect("<")?;
                let part = self.ty()?;
                self.lexer.expect(">")?;
                TypeData::Complex(part)
            }
            [b'i', digits @ ..] if let Some(bits) = width(digits) => TypeData::Int { bits, sign: Sign::Signless },
            [b's', b'i', digits @ ..] if let Some(bits) = width(digits) => TypeData::Int { bits, sign: Sign::Signed },
            [b'u', b'i', digits @ ..] if let Some(bits) = width(digits) => TypeData::Int { bits, sign: Sign::Unsigned },
            b"index" | b"none" | b"tf32" | b"f80" | b"f128" => TypeData::Opaque(ascii(word).into()),
            b"memref" | b"vector" | b"tuple" => {
                self.lexer.angle_body()?;
                TypeData::Opaque(ascii(self.lexer.since(before.position())).into())
            }
            _ => return Err(before.expected("a type")),
        })
    }

    /// "<" ( "*x" | { ( integer | "?" ) "x" } ) type ">"
    fn tensor_type(&mut self) -> Result<TypeData> {
        self.lexer.expect("<")?;
        let mut dims = Vec::new();
        let is_ranked = !self.lexer.eat("*");
        if !is_ranked {
            self.lexer.expect("x")?;
        }
        while is_ranked && matches!(self.lexer.peek(), Some(b'?' | b'0'..=b'9')) {
            self.dimension(&mut dims)?;
            self.lexer.expect("x")?;
        }
        let start = self.lexer.position();
        let element = self.ty()?;
        if matches!(self.module[element], TypeData::Tensor { .. } | TypeData::Function { .. }) {
            return Err(Error::new("invalid tensor element type").at(start));
        }
        self.lexer.expect(">")?;
        Ok(TypeData::Tensor { dims: is_ranked.then(|| dims.into()), element })
    }

    pub(super) fn dimension(&mut self, dims: &mut Vec<i64>) -> Result<()> {
        if dims.len() == limits::RANK {
            return Err(
                Error::new(format!("a shape has more than {} dimensions", limits::RANK)).at(self.lexer.position())
            );
        }
        dims.push(if self.lexer.eat("?") { -1 } else { self.lexer.decimal("a dimension that fits 63 bits")? });
        Ok(())
    }

    /// dialect-type = "!" alias | "!" dialect "." name [ "<" body ">" ] | "!" dialect "<" body ">"
    fn dialect_type(&mut self) -> Result<Type> {
        let start = self.lexer.position();
        let alias @ Name { text: name, .. } = self.lexer.prefixed(b'!', "a type")?;
        let has_body = self.lexer.sees("<") && self.lexer.position() == self.lexer.token_end();
        let data = match name {
            b"!tf_executor.control" => return Ok(Type::CONTROL),
            b"!tf_executor.token" => return Ok(Type::TOKEN),
            b"!tf_type" | b"!tf" if self.lexer.eat("<") => {
                let name = self.lexer.word();
                let data = self.tf_type(name, self.lexer.sees("<"), start)?;
                self.lexer.expect(">")?;
                data
            }
            // The types were in the `tf` dialect once.
            _ if let Some(name) = name.strip_prefix(b"!tf_type.").or(name.strip_prefix(b"!tf.")) => {
                self.tf_type(name, has_body, start)?
            }
            _ if has_body || name.contains(&b'.') => {
                if has_body {
                    self.lexer.angle_body()?;
                }
                TypeData::Opaque(ascii(self.lexer.since(start)).into())
            }
            _ => match self.alias(alias, start)? {
                Target::Type(ty) => return Ok(ty),
                _ => unreachable!("only types have names that start with '!'"),
            },
        };
        Ok(self.module.intern_type(data))
    }

    fn tf_type(&mut self, name: &[u8], has_body: bool, start: usize) -> Result<TypeData> {
        let Some(&(name, _)) = TF_TYPES.iter().find(|(known, _)| known.as_bytes() == name) else {
            let hint = nearest(&ascii(name), TF_TYPES.iter().map(|&(name, _)| name));
            return Err(Error::new(format!("unknown TensorFlow type {}", quoted(&ascii(name))))
                .with_hint(hint)
                .at(start));
        };
        let mut subtypes = Vec::new();
        if has_body && matches!(name, "resource" | "variant") {
            self.lexer.expect("<")?;
            subtypes = self.collect(">", Self::ty)?;
        }
        if !subtypes.iter().all(|&subtype| self.module.is_tensor(subtype)) {
            return Err(Error::new("invalid subtype: expected a tensor type").at(start));
        }
        Ok(TypeData::Tf { name, subtypes: subtypes.into() })
    }
}
