//! naga refuses `sin`, `pow` and their like of an f64, because Vulkan lacks them. So it reads a
//! stand-in of the same types in their place, and the true function returns once it has checked all.

use crate::emit::Request;
use crate::failure::{Failure, Result};
use crate::passes::{functions_mut, functions_with};
use crate::text::Source;
use naga::common::wgsl::TryToWgsl;
use naga::valid::ModuleInfo;
use naga::MathFunction::{self, *};
use naga::{Expression, Module, Scalar, ScalarKind};
use std::collections::HashSet;

const NARROW_ONLY: [MathFunction; 20] = [
    Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Radians,
    Degrees, Exp, Exp2, Log, Log2, Pow,
];

/// The function of this name, if it needs a stand-in, and those that can be one.
pub fn stand_ins(name: &str) -> Option<(MathFunction, [&'static str; 2])> {
    let function = NARROW_ONLY.into_iter().find(|each| each.try_to_wgsl() == Some(name))?;
    Some((
        function,
        if function.argument_count() == 1 { ["trunc", "ceil"] } else { ["step", "max"] },
    ))
}

/// Visits each stand-in, with the function that it stands for and its place.
fn for_each(
    module: &mut Module,
    source: &Source,
    mut visit: impl FnMut(&mut MathFunction, MathFunction, usize),
) {
    for function in functions_mut(module) {
        for (_, expression, span) in function.expressions.iter_mut_span() {
            let Expression::Math { fun, .. } = expression else { continue };
            if let Some((at, meant)) =
                source.offset(*span).and_then(|at| source.stand_ins.get_key_value(&at))
            {
                visit(fun, *meant, *at);
            }
        }
    }
}

/// Fails if naga has worked one out, which would give the stand-in's value.
pub fn check_kept(module: &mut Module, source: &Source) -> Result<()> {
    let mut lost: HashSet<_> = source.stand_ins.keys().copied().collect();
    for_each(module, source, |_, _, at| _ = lost.remove(&at));
    let message =
        "with f64, kernlet cannot call this function here. Give its result to a `let` first.";
    lost.into_iter().min().map_or(Ok(()), |at| Err(Failure::new(message).at(at)))
}

/// `module` has one entry point, and is valid no longer afterwards.
pub fn restore(
    module: &mut Module,
    info: &ModuleInfo,
    source: &Source,
    request: &Request,
) -> Result<()> {
    for_each(module, source, |fun, meant, _| *fun = meant);
    for (function, info) in functions_with(module, info) {
        for (handle, expression) in function.expressions.iter() {
            let Expression::Math { fun, .. } = *expression else { continue };
            let (name, device) = (fun.to_wgsl_for_diagnostics(), request.device);
            let message = match info[handle].ty.inner_with(&module.types).scalar() {
                _ if !NARROW_ONLY.contains(&fun) => continue,
                Some(Scalar::F64) if request.for_vulkan => format!(
                    "Vulkan has no {name} of an f64, so {device} cannot run this. Convert it to f32, or use \"cuda\" or \"cpu\"."
                ),
                Some(Scalar { kind: ScalarKind::Float, .. }) => continue,
                _ => format!("`{name}` takes floats"),
            };
            return Err(source.failure(function.expressions.get_span(handle), message));
        }
    }
    Ok(())
}
