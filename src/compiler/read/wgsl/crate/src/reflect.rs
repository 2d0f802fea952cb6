//! What a shader declares, as JSON. Types and variables refer to each other by position.

use crate::parse::Shader;
use naga::common::wgsl::ToWgsl;
use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, ImageClass, ImageDimension, Module, Scalar,
    ScalarKind, StorageAccess, Type, TypeInner,
};
use serde_json::{json, Value};

pub fn describe(shader: &Shader) -> Value {
    let module = &shader.module;
    let variables = module.global_variables.iter();
    let entries = module.entry_points.iter().enumerate();
    let entries = entries.map(|(position, entry)| {
        let uses = shader.info.get_entry_point(position);
        let used = module.global_variables.iter().map(|(handle, _)| !uses[handle].is_empty());
        json!({"name": entry.name, "uses": used.collect::<Value>()})
    });
    let constants = module.overrides.iter().map(|(_, constant)| constant);
    let constants = constants.filter(|constant| constant.name.is_some());
    let constants = constants.map(|constant| {
        let scalar = module.types[constant.ty].inner.scalar().map(scalar_name);
        json!({"name": constant.name, "id": constant.id, "scalar": scalar})
    });
    json!({
        "types": module.types.iter().map(|(_, ty)| describe_type(ty)).collect::<Value>(),
        "variables": variables.map(|(_, each)| describe_variable(module, each)).collect::<Value>(),
        "entries": entries.collect::<Value>(),
        "constants": constants.collect::<Value>(),
    })
}

/// As NumPy names it.
fn scalar_name(scalar: Scalar) -> String {
    let bits = scalar.width * 8;
    match scalar.kind {
        ScalarKind::Bool => "bool".into(),
        ScalarKind::Uint => format!("uint{bits}"),
        ScalarKind::Sint | ScalarKind::AbstractInt => format!("int{bits}"),
        ScalarKind::Float | ScalarKind::AbstractFloat => format!("float{bits}"),
    }
}

/// Null for a type that no buffer can hold.
fn describe_type(ty: &Type) -> Value {
    match ty.inner {
        TypeInner::Scalar(scalar) => json!({"scalar": scalar_name(scalar)}),
        TypeInner::Atomic(scalar) => json!({"scalar": scalar_name(scalar), "atomic": true}),
        TypeInner::Vector { size, scalar } => {
            json!({"scalar": scalar_name(scalar), "rows": size as u8})
        }
        TypeInner::Matrix { columns, rows, scalar } => {
            json!({"scalar": scalar_name(scalar), "rows": rows as u8, "columns": columns as u8})
        }
        TypeInner::Array { base, size, stride } => {
            json!({"element": base.index(), "length": length_of(size), "stride": stride})
        }
        TypeInner::Struct { ref members, span } => {
            let members = members.iter().map(|member| {
                json!({"name": member.name, "offset": member.offset, "type": member.ty.index()})
            });
            json!({"name": ty.name, "size": span, "members": members.collect::<Value>()})
        }
        _ => Value::Null,
    }
}

/// The type of a variable, or of each binding in an array of them.
pub fn item_type(module: &Module, variable: &GlobalVariable) -> Handle<Type> {
    match module.types[variable.ty].inner {
        TypeInner::BindingArray { base, .. } => base,
        _ => variable.ty,
    }
}

/// 0 where it is left open.
fn length_of(size: ArraySize) -> u32 {
    if let ArraySize::Constant(length) = size {
        length.get()
    } else {
        0
    }
}

/// Null for a variable that the host does not bind.
fn describe_variable(module: &Module, variable: &GlobalVariable) -> Value {
    let ty = item_type(module, variable);
    let mut result = match (variable.space, &module.types[ty].inner) {
        (AddressSpace::Storage { access }, _) => {
            json!({"kind": "storage", "writable": access.contains(StorageAccess::STORE)})
        }
        (AddressSpace::Uniform, _) => json!({"kind": "uniform"}),
        (AddressSpace::Immediate, _) => json!({"kind": "push_constant"}),
        (_, &TypeInner::Image { dim, arrayed, class }) => describe_texture(dim, arrayed, class),
        (AddressSpace::Handle, _) => json!({"kind": "sampler"}),
        _ => return Value::Null,
    };
    result["name"] = variable.name.clone().into();
    result["type"] = ty.index().into();
    if let TypeInner::BindingArray { size, .. } = module.types[variable.ty].inner {
        result["count"] = length_of(size).into();
    }
    if let Some(binding) = variable.binding {
        result["group"] = binding.group.into();
        result["index"] = binding.binding.into();
    }
    result
}

fn describe_texture(dimension: ImageDimension, arrayed: bool, class: ImageClass) -> Value {
    let dimension = match dimension {
        ImageDimension::D1 => "1d",
        ImageDimension::D2 if arrayed => "2d_array",
        ImageDimension::D2 => "2d",
        ImageDimension::D3 => "3d",
        ImageDimension::Cube => "cube",
    };
    let mut result = json!({"kind": "texture", "dimension": dimension});
    let kind = match class {
        ImageClass::Sampled { kind, .. } => kind,
        ImageClass::Storage { format, access } => {
            result["format"] = format.to_wgsl().into();
            result["writable"] = access.contains(StorageAccess::STORE).into();
            Scalar::from(format).kind
        }
        ImageClass::Depth { .. } | ImageClass::External => ScalarKind::Float,
    };
    result["sample"] = scalar_name(Scalar { kind, width: 4 }).into();
    result
}
