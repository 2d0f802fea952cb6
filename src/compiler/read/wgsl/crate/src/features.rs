//! Refuses, by name, what a device or kernlet as a whole lacks.

use crate::emit::Request;
use crate::failure::{Failure, Result};
use crate::parse::validate;
use crate::reflect::item_type;
use crate::text::{tokens::tokens, Source};
use naga::valid::{Capabilities as Caps, ModuleInfo};
use naga::{ImageClass, ImageDimension, Module, TypeInner};

const EVERYWHERE: Caps = Caps::IMMEDIATES
    .union(Caps::STORAGE_TEXTURE_16BIT_NORM_FORMATS)
    .union(Caps::TEXTURE_ATOMIC)
    .union(Caps::TEXTURE_AND_SAMPLER_BINDING_ARRAY)
    .union(Caps::TEXTURE_AND_SAMPLER_BINDING_ARRAY_NON_UNIFORM_INDEXING)
    .union(Caps::BUFFER_BINDING_ARRAY)
    .union(Caps::BUFFER_BINDING_ARRAY_NON_UNIFORM_INDEXING)
    .union(Caps::STORAGE_TEXTURE_BINDING_ARRAY)
    .union(Caps::STORAGE_TEXTURE_BINDING_ARRAY_NON_UNIFORM_INDEXING)
    .union(Caps::STORAGE_BUFFER_BINDING_ARRAY)
    .union(Caps::STORAGE_BUFFER_BINDING_ARRAY_NON_UNIFORM_INDEXING)
    .union(Caps::DEBUG_PRINTF)
    .union(Caps::MEMORY_DECORATION_COHERENT)
    .union(Caps::MEMORY_DECORATION_VOLATILE);

/// Each with the starts of the words that show its use, since naga knows no place for a type.
const FEATURES: [(&str, Caps, &[&str]); 8] = [
    ("f16", Caps::SHADER_FLOAT16, &["f16"]),
    ("f64", Caps::FLOAT64, &["f64"]),
    ("i16", Caps::SHADER_INT16, &["i16", "u16"]),
    ("i64", Caps::SHADER_INT64, &["i64", "u64"]),
    ("subgroups", Caps::SUBGROUP.union(Caps::SUBGROUP_BARRIER), &["subgroup"]),
    ("atomic_f32", Caps::SHADER_FLOAT32_ATOMIC, &["atomic"]),
    (
        "atomic_i64",
        Caps::SHADER_INT64_ATOMIC_MIN_MAX.union(Caps::SHADER_INT64_ATOMIC_ALL_OPS),
        &["atomic"],
    ),
    ("cooperative_matrix", Caps::COOPERATIVE_MATRIX, &["coop_mat"]),
];

/// `module` is valid with every capability, and holds only what the entry point uses.
pub fn check(module: &mut Module, source: &Source, request: &Request) -> Result<ModuleInfo> {
    check_resources(module, source)?;
    let device = request.device;
    let lacking =
        |name| Failure::new(format!("this needs the feature '{name}', which {device} lacks"));
    if request.for_vulkan && source.standard_layout.is_some() && !request.has("scalar_layout") {
        return Err(lacking("scalar_layout").at(source.standard_layout));
    }
    let mut offered = EVERYWHERE;
    for (name, capabilities, _) in FEATURES {
        offered.set(capabilities, request.has(name));
    }
    validate(module, source, offered).or_else(|failure| {
        validate(module, source, Caps::all())?;
        for (name, capabilities, words) in FEATURES.into_iter().filter(|each| !request.has(each.0))
        {
            if let Err(failure) = validate(module, source, Caps::all() - capabilities) {
                let mut all = tokens(&source.original)?.into_iter();
                let first = all.find(|token| words.iter().any(|word| token.text.starts_with(word)));
                return Err(lacking(name).at(failure.offset).at(first.map(|token| token.at)));
            }
        }
        Err(Failure::new("kernlet does not offer this extension of WGSL").at(failure.offset))
    })
}

fn check_resources(module: &Module, source: &Source) -> Result<()> {
    for (handle, variable) in module.global_variables.iter() {
        let what = match module.types[item_type(module, variable)].inner {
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
        return Err(source.failure(span, format!("kernlet does not offer {what}")));
    }
    Ok(())
}
