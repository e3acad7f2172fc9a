//! Dtypes and shapes.

use crate::base::error::{Result, bail};
use crate::base::limits;
pub use crate::dialect::tf::{dtype, element_type};
use crate::ir::{Ir, Type, TypeData};
use crate::proto::DataType;
use crate::syntax::type_text;
use crate::tensor::ValueShape;

pub fn check_rank(dims: Option<&[i64]>) -> Result<()> {
    match dims.map_or(0, <[i64]>::len) {
        rank if rank > limits::RANK => bail!("a shape has {rank} dimensions, and the limit is {}", limits::RANK),
        _ => Ok(()),
    }
}

pub fn tensor_type(ir: &mut Ir, dtype: DataType, shape: &ValueShape) -> Result<Type> {
    let mut element = element_type(ir, dtype);
    if let TypeData::Tf { name: name @ ("resource" | "variant"), .. } = ir[element] {
        let subtypes = shape.subtypes.iter().map(|(dtype, dims)| tensor_type(ir, *dtype, &dims.clone().into()));
        let subtypes = subtypes.collect::<Result<_>>()?;
        element = ir.intern_type(TypeData::Tf { name, subtypes });
    }
    check_rank(shape.dims.as_deref())?;
    Ok(ir.tensor_type(shape.dims.as_deref(), element))
}

/// The dtype and shape of a value, which must be a tensor.
pub fn value_type(ir: &Ir, ty: Type) -> Result<(DataType, ValueShape)> {
    if !ir.is_tensor(ty) {
        bail!("values must be of tensor type, found {}", type_text(ir, ty));
    }
    let dims = |ty| ir.dims(ty).map(<[i64]>::to_vec);
    let subtypes = ir.subtypes(ty).iter().map(|&subtype| Ok((dtype(ir, subtype)?, dims(subtype))));
    Ok((dtype(ir, ty)?, ValueShape { dims: dims(ty), subtypes: subtypes.collect::<Result<_>>()? }))
}
