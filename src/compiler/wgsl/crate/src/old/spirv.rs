//! SPIR-V for Vulkan.

use crate::old::emit::Request;
use crate::old::failure::{Failure, Result};
use crate::old::passes::analyze;
use naga::back::spv::{self, Capability as Cap};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::Module;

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
];

pub fn write(module: &Module, newest_version: u64, request: &Request) -> Result<Vec<u8>> {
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
    let options = spv::Options {
        // Subgroups came with 1.3, and naga gains nothing from a later version.
        lang_version: (1, ((newest_version >> 8) as u8).min(3)),
        flags: spv::WriterFlags::empty(),
        fake_missing_bindings: false,
        binding_map: as_declared.collect(),
        capabilities: Some(capabilities),
        bounds_check_policies: BoundsCheckPolicies {
            image_load: BoundsCheckPolicy::ReadZeroSkipWrite,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        use_storage_input_output_16: false,
        ..Default::default()
    };
    let entry = spv::PipelineOptions {
        shader_stage: naga::ShaderStage::Compute,
        entry_point: module.entry_points[0].name.clone(),
    };
    let words = spv::write_vec(module, &analyze(module)?, &options, Some(&entry))
        .map_err(Failure::from_error)?;
    Ok(words.into_iter().flat_map(u32::to_ne_bytes).collect())
}
