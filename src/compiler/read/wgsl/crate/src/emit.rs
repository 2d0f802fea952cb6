//! From a checked module to the SPIR-V of one entry point.

use crate::failure::{Failure, Result};
use crate::parse::{parse, Shader};
use crate::text::Choices;
use crate::{doubles, explain, features, limits, passes, spirv};
use naga::compact::{compact, KeepUnused};
use serde_json::{json, Value};

pub struct Request<'a> {
    json: &'a Value,
    pub entry: &'a str,
    pub device: &'a str,
    /// Whether a Vulkan driver gets the SPIR-V.
    pub for_vulkan: bool,
}

impl<'a> Request<'a> {
    pub fn new(json: &'a Value) -> Self {
        let [entry, device] = ["entry", "device"].map(|key| json[key].as_str().unwrap_or_default());
        Self { json, entry, device, for_vulkan: json["for_vulkan"] == true }
    }

    pub fn has(&self, feature: &str) -> bool {
        self.json["features"].as_array().is_some_and(|all| all.iter().any(|name| name == feature))
    }
}

/// The reply has the group's size and memory, which constants may have changed, and the entry
/// point's place.
pub fn emit(shader: Shader, request: &Request) -> Result<(Value, Vec<u32>)> {
    let Shader { source, mut module, .. } = with_overrides(shader, request)?;
    module.entry_points.retain(|entry| entry.name == request.entry);
    compact(&mut module, KeepUnused::No);
    let unset = module.overrides.iter().find(|(_, constant)| constant.init.is_none());
    if let Some((handle, constant)) = unset {
        let name = constant.name.as_deref().unwrap_or_default();
        let message = format!("the constant '{name}' has no default. Set it in constants.");
        return Err(source.failure(module.overrides.get_span(handle), message));
    }
    let size = module.entry_points[0].workgroup_size;
    let place = explain::entry_point(&source, request.entry);
    if size.contains(&0) {
        return Err(Failure::new("each number in @workgroup_size must be 1 or more").at(place));
    }
    limits::check_inlined_size(&mut module, &source)?;
    passes::define_edge_cases(&mut module, &source)?;
    let info = features::check(&mut module, &source, request)?;
    let memory = limits::check_memory(&module, &info, &source)?;
    doubles::restore(&mut module, &info, &source, request)?;
    let words = spirv::write(module, &info, &source, request)?;
    Ok((json!({"group_size": size, "group_memory": memory, "offset": place}), words))
}

/// Reads the text again with its overrides as constants. naga's own way to set them would
/// evaluate every `let` too, and lacks what `constants` adds.
fn with_overrides(shader: Shader, request: &Request) -> Result<Shader> {
    let module = &shader.module;
    if module.overrides.is_empty() {
        return Ok(shader);
    }
    let overrides = module.overrides.iter().filter_map(|(_, constant)| {
        let (name, scalar) = (constant.name.as_deref()?, module.types[constant.ty].inner.scalar()?);
        Some((name, (scalar, request.json["constants"][name].as_u64())))
    });
    let choices = Choices { entry: request.entry, overrides: overrides.collect() };
    parse(&shader.source.original, Some(&choices)).map_err(|failure| Failure {
        message: format!("with these constants, {}", failure.message),
        ..failure
    })
}
