//! Writes SPIR-V 1.3, which is the first version with subgroups.

mod instructions;

use crate::emit::Request;
use crate::failure::{Failure, Result};
use crate::passes::{functions_mut, operands::for_each_statement};
use crate::text::Source;
use naga::back::spv::{self, Capability as Cap};
use naga::valid::ModuleInfo;
use naga::{Module, Span};

/// The features were checked already. This list keeps naga from shortcuts that need more.
const PERMITTED: &[Cap] = &[
    Cap::Shader,
    Cap::Matrix,
    Cap::Sampled1D,
    Cap::Image1D,
    Cap::ImageQuery,
    Cap::StorageImageExtendedFormats,
    Cap::StorageImageReadWithoutFormat,
    Cap::StorageImageWriteWithoutFormat,
    Cap::Float16,
    Cap::Float64,
    Cap::Int16,
    Cap::Int64,
    Cap::Int64Atomics,
    Cap::AtomicFloat32AddEXT,
    Cap::StorageBuffer16BitAccess,
    Cap::UniformAndStorageBuffer16BitAccess,
    Cap::StoragePushConstant16,
    Cap::GroupNonUniform,
    Cap::GroupNonUniformVote,
    Cap::GroupNonUniformArithmetic,
    Cap::GroupNonUniformBallot,
    Cap::GroupNonUniformShuffle,
    Cap::GroupNonUniformShuffleRelative,
    Cap::GroupNonUniformQuad,
    Cap::CooperativeMatrixKHR,
    Cap::VulkanMemoryModel,
    Cap::ShaderNonUniform,
    Cap::RuntimeDescriptorArray,
];

pub fn write(
    mut module: Module,
    info: &ModuleInfo,
    source: &Source,
    request: &Request,
) -> Result<Vec<u32>> {
    let mut capabilities: naga::FastHashSet<_> = PERMITTED.iter().copied().collect();
    if request.has("dot_product") {
        capabilities.extend([Cap::DotProduct, Cap::DotProductInput4x8BitPacked]);
    }
    let slots = module.global_variables.iter().filter_map(|(_, variable)| variable.binding);
    let as_declared = slots.map(|slot| {
        let (descriptor_set, binding) = (slot.group, slot.binding);
        (
            slot,
            spv::BindingInfo {
                descriptor_set,
                binding,
                binding_array_size: None,
                external_texture: false,
            },
        )
    });
    let binding_map = as_declared.collect();
    let ruler = lines_as_columns(&mut module, source);
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG,
        debug_info: Some(spv::DebugInfo {
            source_code: &ruler,
            file_name: "",
            language: spv::SourceLanguage::WGSL,
        }),
        fake_missing_bindings: false,
        binding_map,
        capabilities: Some(capabilities),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    let entry = spv::PipelineOptions {
        shader_stage: naga::ShaderStage::Compute,
        entry_point: request.entry.into(),
    };
    let words =
        spv::write_vec(&module, info, &options, Some(&entry)).map_err(|_| Failure::unforeseen())?;
    Ok(instructions::mended(&words))
}

/// naga counts through the text for each statement's line, and knows only the respelt text. So it
/// is given one line of blanks, in which each statement starts at the number of its true line.
fn lines_as_columns(module: &mut Module, source: &Source) -> String {
    let ends: Vec<_> = source.original.match_indices('\n').map(|(at, _)| at).collect();
    for function in functions_mut(module) {
        for_each_statement(&mut function.body, &mut |_, span| {
            let offset = source.offset(*span).filter(|offset| *offset < source.original.len());
            let line = offset.map_or(0, |offset| ends.partition_point(|end| *end < offset) + 1);
            *span = Span::new(line as u32, line as u32);
        });
    }
    " ".repeat(ends.len() + 1)
}
