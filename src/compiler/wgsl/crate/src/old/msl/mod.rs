//! MSL for kernlet's own rewriter, which takes it on to CUDA and the CPU.

mod chains;
mod doubles;
mod intrinsics;
mod layout;
mod lockstep;
mod tidy;

use crate::old::emit::Request;
use crate::old::failure::{Failure, Result};
use crate::old::passes::analyze;
use naga::back::msl;
use naga::{AddressSpace, Module, TypeInner};

/// The text, and whether one call of its entry point runs a whole group.
pub fn write(mut module: Module, request: &Request) -> Result<(String, bool)> {
    let intrinsics = intrinsics::lower(&mut module)?;
    tidy::simplify_statements(&mut module)?;
    let merged = if request.on_cpu { lockstep::for_whole_group(&module)? } else { None };
    let whole_group = merged.is_some();
    let mut module = merged.unwrap_or(module);
    chains::flatten_chains(&mut module);
    tidy::replace_names(&mut module);
    let info = analyze(&module)?;
    tidy::split_expressions(&mut module, &info);

    let options = msl::Options {
        lang_version: (3, 1),
        per_entry_point_map: [(tidy::ENTRY.into(), resources(&module, request)?)].into(),
        fake_missing_bindings: false,
        zero_initialize_workgroup_memory: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let (text, written) = msl::write_string(&module, &info, &options, &Default::default())
        .map_err(Failure::from_error)?;
    for entry in written.entry_point_names {
        entry.map_err(Failure::from_error)?;
    }
    let text = without_second_exchange(intrinsics.fill_in(&text)?);
    let text = layout::correct(&text, &module, &info, request)?;
    let code = text.lines().filter(|line| !line.starts_with(['#', '/']));
    let prelude =
        include_str!("prelude.metal").lines().filter(|line| !line.trim().starts_with('/'));
    Ok((prelude.chain(code).flat_map(|line| [line, "\n"]).collect(), whole_group))
}

/// Each resource's number is its position among the kernel's bindings.
fn resources(module: &Module, request: &Request) -> Result<msl::EntryPointResources> {
    let mut result =
        msl::EntryPointResources { sizes_buffer: Some(layout::SIZES_SLOT), ..Default::default() };
    for (_, variable) in module.global_variables.iter() {
        if variable.binding.is_none() && variable.space != AddressSpace::Immediate {
            continue;
        }
        let slot = request.position(variable.binding).and_then(|at| u8::try_from(at).ok());
        let slot = slot.ok_or(Failure::new("there are more bindings than the limit of 256"))?;
        let Some(binding) = variable.binding else {
            result.immediates_buffer = Some(slot);
            continue;
        };
        let mut target = msl::BindTarget { mutable: true, ..Default::default() };
        match module.types[variable.ty].inner {
            TypeInner::Image { .. } => target.texture = Some(slot),
            TypeInner::Sampler { .. } => {
                target.sampler = Some(msl::BindSamplerTarget::Resource(slot))
            }
            _ => target.buffer = Some(slot),
        }
        result.resources.insert(binding, target);
    }
    Ok(result)
}

/// naga writes its compare-exchange for two address spaces, which are one in C++.
fn without_second_exchange(mut text: String) -> String {
    while let Some(at) = text.find("    threadgroup A *atomic_ptr") {
        let Some((start, length)) = text[..at].rfind("template").zip(text[at..].find("\n}")) else {
            break;
        };
        text.replace_range(start..at + length + "\n}".len(), "");
    }
    text
}

/// A correction that finds nothing to correct must not pass in silence.
fn unexpected(part: &str) -> Failure {
    Failure::new(format!("naga wrote {part} in a form that kernlet does not know"))
}
