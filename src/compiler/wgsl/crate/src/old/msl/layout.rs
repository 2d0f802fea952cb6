//! Corrects the arrays and structs in naga's text. naga ignores strides and alignments, and takes
//! an array's length from a 32-bit size by a formula that underflows for an empty buffer.

use super::intrinsics::spelling;
use super::tidy::type_name;
use super::unexpected;
use crate::old::emit::Request;
use crate::old::failure::{Failure, Result};
use naga::proc::Layouter;
use naga::valid::{ModuleInfo, TypeFlags};
use naga::{ArraySize, Handle, Module, Type, TypeInner, VectorSize};
use std::collections::HashMap;

/// Where naga is told to find its table of sizes, which is then worked out in the kernel instead.
pub const SIZES_SLOT: u8 = u8::MAX;

pub fn correct(
    text: &str,
    module: &Module,
    info: &ModuleInfo,
    request: &Request,
) -> Result<String> {
    let text = correct_types(text, module, info)?;
    count_elements(text, module, info, request)
}

fn correct_types(text: &str, module: &Module, info: &ModuleInfo) -> Result<String> {
    let mut layouter = Layouter::default();
    layouter.update(module.to_ctx()).map_err(Failure::from_error)?;
    let types: HashMap<_, _> = module.types.iter().map(|(ty, _)| (type_name(ty), ty)).collect();
    let mut result = String::new();
    // The type whose definition the line is in.
    let mut open: Option<Handle<Type>> = None;
    let mut member = 0;
    for line in text.lines() {
        let words: Vec<_> = line.split([' ', '[', ']']).filter(|word| !word.is_empty()).collect();
        let mut corrected = None;
        match (words.as_slice(), open) {
            (&["typedef", element, name, "1", ";"], _) => {
                if let Some(&TypeInner::Array { stride, .. }) =
                    types.get(name).map(|ty| &module.types[*ty].inner)
                {
                    corrected = Some(format!("typedef Strided<{element}, 1, {stride}> {name};"));
                }
            }
            (&["struct", name, "{"], _) => {
                (open, member) = (types.get(name).copied(), 0);
                // A GPU moves an aligned struct 16 bytes at a time.
                corrected = open.filter(|ty| is_shared_whole(info, *ty)).and_then(|ty| {
                    let layout = layouter[ty];
                    let aligned = layout.alignment.is_aligned(layout.size);
                    aligned.then(|| format!("struct alignas({}) {name} {{", layout.alignment))
                });
            }
            (&[element, "inner", length, ";"], Some(ty)) => {
                if let TypeInner::Array { base, stride, .. } = module.types[ty].inner {
                    corrected = (stride != layouter[base].to_stride())
                        .then(|| format!("    Strided<{element}, {length}, {stride}> inner;"));
                }
            }
            (&["};"], Some(ty)) => {
                open = None;
                corrected = is_shared_whole(info, ty).then(|| {
                    let (name, size) = (type_name(ty), layouter[ty].size);
                    format!("}};\nstatic_assert(sizeof({name}) == {size}, \"a layout differs\");")
                });
            }
            (&[_, name], Some(ty)) if name.ends_with(';') => {
                corrected = packed_member(module, ty, member)
                    .map(|scalar| format!("    metal::packed_vec<{scalar}, 3> {name}"));
                member += 1;
            }
            _ => {}
        }
        result += corrected.as_deref().unwrap_or(line);
        result.push('\n');
    }
    Ok(result)
}

/// The scalar of a member that is three 64-bit numbers with no gap after them. naga packs only
/// narrower ones.
fn packed_member(module: &Module, ty: Handle<Type>, position: usize) -> Option<String> {
    let TypeInner::Struct { members, span } = &module.types[ty].inner else { return None };
    let member = members.get(position)?;
    let TypeInner::Vector { size: VectorSize::Tri, scalar } = module.types[member.ty].inner else {
        return None;
    };
    let room = members.get(position + 1).map_or(*span, |next| next.offset) - member.offset;
    (scalar.width == 8 && room < 32).then(|| spelling(&TypeInner::Scalar(scalar)))
}

/// Whether the host could see this type, all of which has a fixed size.
fn is_shared_whole(info: &ModuleInfo, ty: Handle<Type>) -> bool {
    info[ty].contains(TypeFlags::HOST_SHAREABLE | TypeFlags::SIZED)
}

/// The offset, element size and stride of the runtime-sized array in a variable of this type.
fn runtime_array(module: &Module, ty: Handle<Type>) -> Option<(u32, u32, u32)> {
    match module.types[ty].inner {
        TypeInner::Array { base, size: ArraySize::Dynamic, stride } => {
            Some((0, module.types[base].inner.size(module.to_ctx()), stride))
        }
        TypeInner::Struct { ref members, .. } => {
            let last = members.last()?;
            runtime_array(module, last.ty).map(|(_, size, stride)| (last.offset, size, stride))
        }
        _ => None,
    }
}

/// Makes naga's table of sizes hold element counts, from a size parameter for each buffer.
fn count_elements(
    mut text: String,
    module: &Module,
    info: &ModuleInfo,
    request: &Request,
) -> Result<String> {
    let (mut parameters, mut counts) = (Vec::new(), Vec::new());
    for (handle, variable) in module.global_variables.iter() {
        let Some((offset, size, stride)) = runtime_array(module, variable.ty) else { continue };
        let number = handle.index();
        let count = format!("_buffer_sizes.size{number}");
        text = text.replace(&format!("1 + ({count} - {offset} - {size}) / {stride}"), &count);
        if info.get_entry_point(0)[handle].is_empty() {
            counts.push("0".into());
            continue;
        }
        let position = request.position(variable.binding).unwrap_or_default();
        parameters.push(format!("ulong bytes{number} [[buffer_size({position})]]"));
        counts.push(format!("element_count(bytes{number}, {offset}, {stride})"));
    }
    if parameters.is_empty() {
        return Ok(text);
    }
    let table = format!("constant _mslBufferSizes& _buffer_sizes [[buffer({SIZES_SLOT})]]\n) {{");
    if !text.contains(&table) || text.contains("1 + (_buffer_sizes") {
        return Err(unexpected("the length of an array"));
    }
    let (parameters, counts) = (parameters.join(", "), counts.join(", "));
    let start =
        format!("{parameters}\n) {{\n    const _mslBufferSizes _buffer_sizes = {{{counts}}};");
    Ok(text.replace(&table, &start))
}
