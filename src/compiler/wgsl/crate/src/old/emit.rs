//! From a checked module to the code of one entry point.

use crate::old::failure::{Failure, Result};
use crate::old::parse::Shader;
use crate::old::{features, msl, passes, spirv};
use naga::back::pipeline_constants::{process_overrides, PipelineConstantError};
use naga::compact::{compact, KeepUnused};
use naga::proc::Layouter;
use naga::{AddressSpace, Module, ShaderStage};
use serde_json::{json, Value};

/// Drivers crash or take minutes on far more. WebGPU promises 8.
const THREAD_MEMORY_KIB: u64 = 256;

pub struct Request<'a> {
    json: &'a Value,
    pub device: &'a str,
    /// As in a module's header. Without it the target is MSL.
    pub spirv_version: Option<u64>,
    pub on_cpu: bool,
}

impl<'a> Request<'a> {
    fn list(&self, key: &str) -> &'a [Value] {
        self.json[key].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, feature: &str) -> bool {
        self.list("features").iter().any(|name| name == feature)
    }

    /// Where a variable stands among the kernel's bindings. A push constant has no slot.
    pub fn position(&self, slot: Option<naga::ResourceBinding>) -> Option<usize> {
        let slot = json!(slot.map(|slot| [slot.group, slot.binding]));
        self.list("slots").iter().position(|each| *each == slot)
    }
}

/// The reply has the group's size and memory, which constants may have changed.
pub fn emit(shader: Shader, json: &Value) -> Result<(Value, Vec<u8>)> {
    let request = Request {
        json,
        device: json["device"].as_str().unwrap_or_default(),
        spirv_version: json["spirv_version"].as_u64(),
        on_cpu: json["on_cpu"] == true,
    };
    let mut module = specialize(shader, json)?;
    // naga misses the size that SPIR-V gives as a constant.
    if let Ok(size) = serde_json::from_value(json["group_size"].clone()) {
        module.entry_points[0].workgroup_size = size;
    }
    features::check(&module, &request)?;
    check_thread_memory(&module)?;
    let mut reply = json!({
        "group_size": module.entry_points[0].workgroup_size,
        "group_memory": memory_in(&module, AddressSpace::WorkGroup)?,
    });
    if reply["group_memory"].as_u64() > json["max_group_memory"].as_u64() {
        return Ok((reply, Vec::new()));
    }
    passes::define_edge_cases(&mut module)?;
    passes::check_bounds(&mut module)?;
    if json["zero_group_memory"] == true {
        passes::zero_group_memory(&mut module)?;
    }
    let code = match request.spirv_version {
        Some(version) => spirv::write(&module, version, &request)?,
        None => {
            let (text, whole_group) = msl::write(module, &request)?;
            reply["whole_group"] = whole_group.into();
            text.into_bytes()
        }
    };
    Ok((reply, code))
}

/// The module with its constants set, and with nothing that the entry point does not use.
fn specialize(shader: Shader, json: &Value) -> Result<Module> {
    let name = json["entry"].as_str().unwrap_or_default();
    let values = json["constants"].as_object().into_iter().flatten();
    let values = values.filter_map(|(key, value)| Some((key.clone(), value.as_f64()?))).collect();
    let entry = Some((ShaderStage::Compute, name));
    let (module, _) = process_overrides(&shader.module, &shader.info, entry, &values)
        .map_err(|error| explain_constants(&shader.module, error))?;
    let mut module = module.into_owned();
    compact(&mut module, KeepUnused::No);
    Ok(module)
}

fn explain_constants(module: &Module, error: PipelineConstantError) -> Failure {
    match error {
        PipelineConstantError::MissingValue(key) => {
            let missing = module.overrides.iter().find(|(_, constant)| {
                constant.id.map(|id| id.to_string()).or(constant.name.clone()) == Some(key.clone())
            });
            let name = missing.and_then(|(_, constant)| constant.name.as_ref()).unwrap_or(&key);
            Failure::new(format!("the constant '{name}' has no default. Set it in constants.")).at(
                missing.map(|(handle, _)| module.overrides.get_span(handle)).unwrap_or_default(),
            )
        }
        PipelineConstantError::ValidationError(error) => Failure::from_validation(&error),
        other => Failure::new(format!("with these constants: {other}")),
    }
}

/// The bytes of all the variables in one address space.
fn memory_in(module: &Module, space: AddressSpace) -> Result<u64> {
    let mut layouter = Layouter::default();
    layouter.update(module.to_ctx()).map_err(Failure::from_error)?;
    let globals = module.global_variables.iter().map(|(_, global)| (global.space, global.ty));
    let functions = module.functions.iter().map(|(_, function)| function);
    let locals = functions
        .chain([&module.entry_points[0].function])
        .flat_map(|function| function.local_variables.iter());
    let all = globals.chain(locals.map(|(_, local)| (AddressSpace::Function, local.ty)));
    Ok(all.filter(|(of, _)| *of == space).map(|(_, ty)| u64::from(layouter[ty].to_stride())).sum())
}

fn check_thread_memory(module: &Module) -> Result<()> {
    let bytes =
        memory_in(module, AddressSpace::Private)? + memory_in(module, AddressSpace::Function)?;
    if bytes > THREAD_MEMORY_KIB << 10 {
        return Err(Failure::new(format!("a thread's own variables take {bytes} bytes, past the limit of {THREAD_MEMORY_KIB} KiB. Use a storage buffer.")));
    }
    Ok(())
}
