//! The three front ends, and the spellings that they need help with.

use crate::old::alignment::with_inherited_alignments;
use crate::old::failure::{Failure, Result};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{
    front, AddressSpace, Module, PredeclaredType, Scalar, ShaderStage, Span, StorageAccess, Type,
    TypeInner,
};

pub struct Shader {
    pub module: Module,
    pub info: ModuleInfo,
}

pub fn validate(module: &Module, capabilities: Capabilities) -> Result<ModuleInfo> {
    Validator::new(ValidationFlags::all(), capabilities)
        .validate(module)
        .map_err(|error| Failure::from_validation(&error))
}

/// `source` may gain text, within its lines.
pub fn parse(language: &[u8], source: &mut Vec<u8>) -> Result<Shader> {
    let mut module = match language {
        b"wgsl" => {
            let mut module = parse_wgsl(as_text(source)?)?;
            if let Some(text) = with_inherited_alignments(as_text(source)?, &module) {
                *source = text.into_bytes();
                module = parse_wgsl(as_text(source)?)?;
            }
            module
        }
        b"glsl" => crate::old::glsl::parse(as_text(source)?)?,
        _ => {
            front::spv::parse_u8_slice(source, &Default::default()).map_err(Failure::from_error)?
        }
    };
    module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute);
    if language != b"wgsl" {
        // naga has no write-only buffers.
        for (_, variable) in module.global_variables.iter_mut() {
            if let AddressSpace::Storage { access } = &mut variable.space {
                *access |= StorageAccess::LOAD;
            }
        }
    }
    let info = validate(&module, Capabilities::all())?;
    Ok(Shader { module, info })
}

fn as_text(source: &[u8]) -> Result<&str> {
    std::str::from_utf8(source).map_err(|error| Failure {
        message: "this line is not UTF-8 text. Save the file as UTF-8.".into(),
        offset: Some(error.valid_up_to()),
    })
}

fn parse_wgsl(text: &str) -> Result<Module> {
    let parsed = front::wgsl::parse_str(text).map_err(|error| {
        let mut message = error.message().to_owned();
        for detail in error.labels().map(|(_, label)| label).chain(error.notes()) {
            if !message.contains(detail) {
                message = format!("{message}; {detail}");
            }
        }
        let span = error.labels().map(|(span, _)| span).find(|span| span.is_defined());
        Failure::new(message).at(span.unwrap_or_default())
    });
    parsed.map(with_32_bit_exponents)
}

/// naga makes frexp's exponent as wide as its argument, where WGSL has an i32.
fn with_32_bit_exponents(mut module: Module) -> Module {
    for (key, &result) in &module.special_types.predeclared_types {
        let PredeclaredType::FrexpResult { size, scalar } = *key else { continue };
        let mut ty = module.types[result].clone();
        let TypeInner::Struct { members, span } = &mut ty.inner else { continue };
        if scalar.width == 4 {
            continue;
        }
        let exponent = TypeInner::Scalar(Scalar::I32);
        let inner = size.map_or(exponent, |size| TypeInner::Vector { size, scalar: Scalar::I32 });
        members[1].ty = module.types.insert(Type { name: None, inner }, Span::UNDEFINED);
        // The host never sees this struct, so any layout with room will do.
        (members[1].offset, *span) = (32, 64);
        module.types.replace(result, ty);
    }
    module
}
