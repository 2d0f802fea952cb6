//! What naga's validator finds in types, variables and entry points.

use super::functions::{constructor, Scene};
use super::{a, fallback, name};
use crate::failure::Failure;
use crate::passes::types_of;
use crate::text::{tokens::tokens, Source};
use naga::common::wgsl::TryToWgsl;
use naga::proc::TypeResolution;
use naga::valid::{
    ConstExpressionError, Disalignment, EntryPointError, GlobalVariableError, TypeError,
    ValidationError, VaryingError,
};
use naga::{AddressSpace, EntryPoint, Expression, Function, GlobalVariable, Handle, Module, Span};
use naga::{Statement, Type, TypeInner, WithSpan};

/// Where the function of this name is declared. naga keeps no span for an entry point.
pub fn entry_point(source: &Source, name: &str) -> Option<usize> {
    let tokens = tokens(&source.original).ok()?;
    tokens.windows(2).find(|two| two[0].text == "fn" && two[1].text == name).map(|two| two[1].at)
}

pub fn validator(error: &WithSpan<ValidationError>, module: &Module, source: &Source) -> Failure {
    use ValidationError as V;
    // The spans run from the whole function inwards.
    let marked = error.spans().filter_map(|(span, _)| source.offset(*span)).last();
    let in_function = |function, error, marked| match types_of(module, function, source) {
        Ok(types) => Scene { module, function, types, source }.explain(error, marked),
        Err(failure) => failure,
    };
    let failure = match error.as_inner() {
        V::Function { handle, source: error, .. } => {
            let function: &Function = &module.functions[*handle];
            in_function(function, error, marked)
                .at(source.offset(module.functions.get_span(*handle)))
        }
        V::EntryPoint { name, source: error, .. } => {
            let Some(entry) = module.entry_points.iter().find(|entry| entry.name == *name) else {
                return Failure::unforeseen();
            };
            let failure = match error {
                EntryPointError::Function(error) => in_function(&entry.function, error, marked),
                EntryPointError::ForbiddenStageOperations => fragment_only(entry, module, source),
                EntryPointError::Argument(..) => Failure::new(of_entry_point(error, entry, module)),
                other => Failure::new(of_entry_point(other, entry, module)).at(marked),
            };
            failure.at(entry_point(source, name))
        }
        V::GlobalVariable { handle, source: error, .. } => {
            Failure::new(of_variable(error, &module.global_variables[*handle], module))
        }
        V::Type { handle, source: error, .. } => Failure::new(of_type(error, *handle, module))
            .at(source.offset(mention(module, *handle))),
        V::Layouter(error) => Failure::new("this type is past the limit of 2 GiB")
            .at(source.offset(mention(module, error.ty))),
        V::ConstExpression { handle, source: ConstExpressionError::Compose(error) } => {
            match module.global_expressions[*handle] {
                Expression::Compose { ty, .. } => Failure::new(constructor(module, ty, error)),
                _ => Failure::new(fallback(error)),
            }
        }
        other => Failure::new(fallback(other)),
    };
    failure.at(marked)
}

fn type_name(module: &Module, ty: Handle<Type>) -> String {
    name(module, &TypeResolution::Handle(ty))
}

/// The declaration of a struct, or of the first thing that holds another type.
fn mention(module: &Module, mut ty: Handle<Type>) -> Span {
    let entries = module.entry_points.iter().map(|entry| &entry.function);
    let functions: Vec<_> = module.functions.iter().map(|(_, each)| each).chain(entries).collect();
    loop {
        let (globals, own) = (&module.global_variables, module.types.get_span(ty));
        let globals = globals.iter().map(|(handle, each)| (each.ty, globals.get_span(handle)));
        let locals = functions.iter().flat_map(|function| {
            let locals = &function.local_variables;
            locals.iter().map(|(handle, each)| (each.ty, locals.get_span(handle)))
        });
        let mut all = [(ty, own)].into_iter().chain(globals).chain(locals);
        if let Some((_, span)) = all.find(|(of, span)| *of == ty && span.is_defined()) {
            return span;
        }
        let holder = module.types.iter().find(|(_, holder)| match holder.inner {
            TypeInner::Array { base, .. } | TypeInner::Pointer { base, .. } => base == ty,
            TypeInner::Struct { ref members, .. } => members.iter().any(|member| member.ty == ty),
            _ => false,
        });
        let Some((holder, _)) = holder else { return Span::UNDEFINED };
        ty = holder;
    }
}

fn of_type(error: &TypeError, ty: Handle<Type>, module: &Module) -> String {
    match *error {
        TypeError::InvalidDynamicArray(ref member, _) => {
            format!("`{member}` has no fixed length, so it must be an array and the last member")
        }
        TypeError::InvalidArrayBaseType(base) => {
            format!(
                "an array's elements need a fixed size, which {} lacks",
                a(&type_name(module, base))
            )
        }
        TypeError::InvalidData(member) => {
            format!("a struct cannot hold {}", a(&type_name(module, member)))
        }
        TypeError::InvalidPointerToUnsized { .. } => {
            "only a pointer to storage can point to an array with no fixed length".into()
        }
        TypeError::InvalidAtomicWidth(..) => {
            "an atomic holds an i32, a u32, an f32, an i64 or a u64".into()
        }
        TypeError::EmptyStruct => "a struct needs at least one member".into(),
        _ => format!("WGSL has no type {}", type_name(module, ty)),
    }
}

fn of_variable(error: &GlobalVariableError, variable: &GlobalVariable, module: &Module) -> String {
    use GlobalVariableError as G;
    let (name, ty) =
        (variable.name.as_deref().unwrap_or_default(), a(&type_name(module, variable.ty)));
    let in_uniform =
        "Use var<storage>, or start the shader with `requires uniform_buffer_standard_layout;`.";
    match (error, variable.space) {
        (G::Alignment(_, ty, Disalignment::ArrayStride { stride, .. }), AddressSpace::Uniform) => format!(
            "in a uniform, an array's elements must lie a multiple of 16 bytes apart, but those of {} lie {stride}. {in_uniform}",
            type_name(module, *ty)
        ),
        (G::Alignment(_, ty, Disalignment::MemberOffset { index, .. } | Disalignment::MemberOffsetAfterStruct { index, .. }), AddressSpace::Uniform) => {
            let TypeInner::Struct { members, .. } = &module.types[*ty].inner else { return fallback(error) };
            let member = members[*index as usize].name.as_deref().unwrap_or_default();
            format!("in a uniform, the member `{member}` of {} needs @align(16). Add that. Or: {in_uniform}", type_name(module, *ty))
        }
        (G::Alignment(..) | G::MissingTypeFlags { .. }, space) => {
            let rule = match space {
                AddressSpace::Storage { .. } => "a buffer holds no bool or texture. Use u32 for a bool.",
                AddressSpace::Uniform | AddressSpace::Immediate => "a uniform holds no bool, atomic, texture or array without a length",
                AddressSpace::WorkGroup => "workgroup memory holds only data of a fixed size",
                _ => "a private variable holds only data of a fixed size, and no atomic",
            };
            format!("`{name}` is {ty}, but {rule}")
        }
        (G::InvalidType(_) | G::InvalidUsage(_), _) => {
            format!("`{name}` needs an address space, such as var<private>, var<workgroup> or var<storage>")
        }
        (G::InvalidBinding, _) if variable.binding.is_none() => format!("`{name}` needs a @group and a @binding"),
        (G::InvalidBinding, _) => format!("`{name}` is not bound by the host, so it takes no @group or @binding"),
        (G::InitializerNotAllowed(_), _) => format!("`{name}` cannot be given a first value. Only var<private> can."),
        (G::InvalidImmediateType(_), _) => format!("`{name}` holds an array, which kernlet does not offer in push constants. Use a uniform."),
        _ => fallback(error),
    }
}

fn of_entry_point(error: &EntryPointError, entry: &EntryPoint, module: &Module) -> String {
    let variable = |handle: &Handle<GlobalVariable>| {
        module.global_variables[*handle].name.clone().unwrap_or_default()
    };
    match error {
        EntryPointError::InvalidGlobalUsage(handle, _) => {
            format!(
                "`{}` is used in a way that its access mode forbids. Declare it read_write.",
                variable(handle)
            )
        }
        EntryPointError::BindingCollision(handle) => {
            format!(
                "`{}` has the @group and @binding of another variable that `{}` uses",
                variable(handle),
                entry.name
            )
        }
        EntryPointError::Argument(position, error) => {
            let name =
                entry.function.arguments[*position as usize].name.as_deref().unwrap_or_default();
            match error {
                VaryingError::InvalidBuiltInType(builtin, _) => {
                    let builtin = builtin.to_wgsl_for_diagnostics();
                    let is_vector = builtin == "num_workgroups" || (builtin.ends_with("_id") && !builtin.starts_with("subgroup"));
                    format!("`{name}` has the wrong type: {builtin} is {}", if is_vector { "a vec3<u32>" } else { "a u32" })
                }
                VaryingError::DuplicateBuiltIn(builtin) => format!("{} is taken twice", builtin.to_wgsl_for_diagnostics()),
                _ => format!("`{name}` must be a built-in value of a compute shader, such as @builtin(global_invocation_id). Pass data in a uniform."),
            }
        }
        EntryPointError::Result(_) | EntryPointError::UnexpectedComputeShaderEntryResult => {
            "a compute entry point returns nothing. Write results to a buffer.".into()
        }
        other => fallback(other),
    }
}

fn fragment_only(entry: &EntryPoint, module: &Module, source: &Source) -> Failure {
    let called = module.functions.iter().map(|(_, function)| function);
    let span = [&entry.function].into_iter().chain(called).find_map(|function| {
        let found = function.expressions.iter().find(|(_, expression)| {
            use naga::SampleLevel::{Auto, Bias};
            matches!(
                expression,
                Expression::Derivative { .. }
                    | Expression::ImageSample { level: Auto | Bias(_), .. }
            )
        });
        let discard =
            || function.body.span_iter().find(|(each, _)| matches!(each, Statement::Kill));
        found
            .map(|(handle, _)| function.expressions.get_span(handle))
            .or_else(|| discard().map(|(_, span)| *span))
    });
    let message = "a compute shader has no derivatives, no discard and no textureSample. Use textureSampleLevel.";
    source.failure(span.unwrap_or_default(), message)
}
