//! Dtypes and shapes.

use crate::base::error::{Result, bail};
use crate::base::limits;
use crate::graph::ValueShape;
use crate::ir::{Module, Sign, TF_TYPES, Type, TypeData};
use crate::proto::{DataType, Number};
use crate::syntax::type_text;

/// MLIR has no unknown element type. A variant, which can hold anything, stands for it.
pub fn element_type(module: &mut Module, dtype: DataType) -> Type {
    let dtype = if dtype == DataType::DtInvalid { DataType::DtVariant } else { dtype };
    let data = match (TF_TYPES.iter().find(|&&(_, number)| number == dtype as i32), dtype.number()) {
        (Some(&(name, _)), _) => TypeData::Tf { name, subtypes: Box::default() },
        (_, Some(Number::Bool)) => TypeData::Int { bits: 1, sign: Sign::Signless },
        (_, Some(Number::Int { bits, is_signed })) => {
            TypeData::Int { bits, sign: if is_signed { Sign::Signless } else { Sign::Unsigned } }
        }
        (_, Some(Number::Float(format))) => TypeData::Float(format),
        (_, Some(Number::Complex(format))) => TypeData::Complex(module.intern_type(TypeData::Float(format))),
        (None, None) => unreachable!("the dialect has a type for every dtype that is no number"),
    };
    module.intern_type(data)
}

/// The dtype of a tensor type or an element type.
pub fn dtype(module: &Module, ty: Type) -> Result<DataType> {
    let number = match module[module.element_type(ty)] {
        TypeData::Tf { name, .. } => {
            return Ok(TF_TYPES
                .iter()
                .find(|&&(known, _)| known == name)
                .map_or(DataType::DtInvalid, |&(_, number)| DataType::from_number(number)));
        }
        TypeData::Int { bits: 1, .. } => Some(Number::Bool),
        TypeData::Int { bits, sign } => Some(Number::Int { bits, is_signed: sign != Sign::Unsigned }),
        TypeData::Float(format) => Some(Number::Float(format)),
        TypeData::Complex(part) if let TypeData::Float(format) = module[part] => Some(Number::Complex(format)),
        _ => None,
    };
    match DataType::all().find(|dtype| number.is_some() && dtype.number() == number && !dtype.is_quantized()) {
        Some(dtype) => Ok(dtype),
        None => bail!("type {} has no TensorFlow dtype", type_text(module, ty)),
    }
}

pub fn check_rank(dims: Option<&[i64]>) -> Result<()> {
    match dims.map_or(0, <[i64]>::len) {
        rank if rank > limits::RANK => bail!("a shape has {rank} dimensions, and the limit is {}", limits::RANK),
        _ => Ok(()),
    }
}

pub fn tensor_type(module: &mut Module, dtype: DataType, shape: &ValueShape) -> Result<Type> {
    let mut element = element_type(module, dtype);
    if let TypeData::Tf { name: name @ ("resource" | "variant"), .. } = module[element] {
        let subtypes = shape.subtypes.iter().map(|(dtype, dims)| tensor_type(module, *dtype, &dims.clone().into()));
        let subtypes = subtypes.collect::<Result<_>>()?;
        element = module.intern_type(TypeData::Tf { name, subtypes });
    }
    check_rank(shape.dims.as_deref())?;
    Ok(module.tensor_type(shape.dims.as_deref(), element))
}

/// The dtype and shape of a value, which must be a tensor.
pub fn value_type(module: &Module, ty: Type) -> Result<(DataType, ValueShape)> {
    if !module.is_tensor(ty) {
        bail!("values must be of tensor type, found {}", type_text(module, ty));
    }
    let dims = |ty| module.dims(ty).map(<[i64]>::to_vec);
    let subtypes = module.subtypes(ty).iter().map(|&subtype| Ok((dtype(module, subtype)?, dims(subtype))));
    Ok((dtype(module, ty)?, ValueShape { dims: dims(ty), subtypes: subtypes.collect::<Result<_>>()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dtype_comes_back() {
        let mut module = Module::default();
        for expected in DataType::all().flat_map(|dtype| [dtype, dtype.to_ref()]) {
            let ty = element_type(&mut module, expected);
            assert_eq!(dtype(&module, ty).unwrap(), expected);
        }
    }
}
