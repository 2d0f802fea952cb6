//! Refuses, by name, what a device or kernlet as a whole lacks.

use crate::old::emit::Request;
use crate::old::failure::{Failure, Result};
use crate::old::parse::validate;
use naga::valid::Capabilities as Caps;
use naga::{ImageClass, ImageDimension, Module, TypeInner};

const EVERYWHERE: Caps = Caps::IMMEDIATES
    .union(Caps::STORAGE_TEXTURE_16BIT_NORM_FORMATS)
    .union(Caps::MEMORY_DECORATION_COHERENT)
    .union(Caps::MEMORY_DECORATION_VOLATILE);

const FEATURES: [(&str, Caps); 7] = [
    ("f16", Caps::SHADER_FLOAT16),
    ("f64", Caps::FLOAT64),
    ("i16", Caps::SHADER_INT16),
    ("i64", Caps::SHADER_INT64),
    ("subgroups", Caps::SUBGROUP.union(Caps::SUBGROUP_BARRIER)),
    ("atomic_f32", Caps::SHADER_FLOAT32_ATOMIC),
    ("atomic_i64", Caps::SHADER_INT64_ATOMIC_MIN_MAX.union(Caps::SHADER_INT64_ATOMIC_ALL_OPS)),
];

/// `module` is valid with every capability, and holds only what the entry point uses.
pub fn check(module: &Module, request: &Request) -> Result<()> {
    check_resources(module)?;
    let mut offered = EVERYWHERE;
    offered.set(Caps::TEXTURE_ATOMIC, request.spirv_version.is_some());
    for (name, capabilities) in FEATURES {
        offered.set(capabilities, request.has(name));
    }
    let Err(failure) = validate(module, offered) else { return Ok(()) };
    let device = request.device;
    for (name, capabilities) in FEATURES.into_iter().filter(|(name, _)| !request.has(name)) {
        validate(module, Caps::all() - capabilities).map_err(|failure| Failure {
            message: format!("this needs the feature '{name}', which {device} lacks"),
            ..failure
        })?;
    }
    Err(Failure { message: format!("{device} cannot run this: {}", failure.message), ..failure })
}

fn check_resources(module: &Module) -> Result<()> {
    for (handle, variable) in module.global_variables.iter() {
        let what = match module.types[variable.ty].inner {
            TypeInner::BindingArray { .. } => "arrays of bindings",
            TypeInner::AccelerationStructure { .. } => "ray tracing",
            TypeInner::Sampler { comparison: true } => "comparison samplers",
            TypeInner::Image { class: ImageClass::External, .. } => "external textures",
            TypeInner::Image { class, .. } if class.is_multisampled() => "multisampled textures",
            TypeInner::Image { dim, arrayed: true, .. } if dim != ImageDimension::D2 => {
                "arrays of cube or 1D textures"
            }
            _ => continue,
        };
        let span = module.global_variables.get_span(handle);
        return Err(Failure::new(format!("kernlet does not offer {what}")).at(span));
    }
    Ok(())
}
