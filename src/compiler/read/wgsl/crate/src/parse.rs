//! From text to a checked module.

use crate::failure::{without_panics, Result};
use crate::text::{Choices, Source, Spelling};
use crate::{doubles, explain, passes};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, PredeclaredType, Scalar, ShaderStage, Span, Type, TypeInner};

pub struct Shader {
    pub source: Source,
    pub module: Module,
    pub info: ModuleInfo,
}

pub fn parse(text: &str, choices: Option<&Choices>) -> Result<Shader> {
    let failure = match checked(Source::new(text, choices, Spelling::Usual)?) {
        Err(failure) => failure,
        shader => return shader,
    };
    let again = |spelling| checked(Source::new(text, choices, spelling)?);
    match text.contains("f64").then(|| again(Spelling::WithStandIns)) {
        Some(Err(other)) if other.offset == failure.offset => {}
        Some(outcome) => return outcome,
        None => {}
    }
    let other = text.contains("alias").then(|| again(Spelling::WithAliases).err()).flatten();
    Err(other.filter(|other| other.offset == failure.offset).unwrap_or(failure))
}

fn checked(source: Source) -> Result<Shader> {
    let (module, info) =
        check(&source).map_err(|failure| explain::override_arrays(failure, &source))?;
    Ok(Shader { source, module, info })
}

fn check(source: &Source) -> Result<(Module, ModuleInfo)> {
    let mut module = read(source).map_err(|failure| explain::locate(failure, source))?;
    doubles::check_kept(&mut module, source)?;
    module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute);
    widen_exponents(&mut module);
    passes::before_validation(&mut module, source)?;
    let info = validate(&mut module, source, Capabilities::all())?;
    Ok((module, info))
}

/// naga's front end alone.
pub fn read(source: &Source) -> Result<Module> {
    let parse = || naga::front::wgsl::parse_str(&source.respelt);
    without_panics(|| parse().map_err(|error| explain::parser(&error, source)))
}

pub fn validate(module: &mut Module, source: &Source, offered: Capabilities) -> Result<ModuleInfo> {
    let mut flags = ValidationFlags::all();
    flags.set(ValidationFlags::STRUCT_LAYOUTS, source.standard_layout.is_none());
    // naga refuses the subgroup's built-in values in a group of several dimensions. The C++ side
    // checks the size against the device.
    let entries = module.entry_points.iter_mut();
    let sizes: Vec<_> =
        entries.map(|each| std::mem::replace(&mut each.workgroup_size, [1; 3])).collect();
    let calls = passes::printing::hide(module);
    let prints = !calls.is_empty();
    let mut outcome = Validator::new(flags, offered).validate(module);
    passes::printing::restore(module, calls);
    if prints && outcome.is_ok() {
        // The writer must know that the arguments are used.
        outcome = Validator::new(flags - ValidationFlags::BLOCKS, offered).validate(module);
    }
    module.entry_points.iter_mut().zip(sizes).for_each(|(each, size)| each.workgroup_size = size);
    outcome.map_err(|error| explain::validator(&error, module, source))
}

/// naga makes frexp's exponent as wide as its argument, where WGSL has an i32.
fn widen_exponents(module: &mut Module) {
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
}
