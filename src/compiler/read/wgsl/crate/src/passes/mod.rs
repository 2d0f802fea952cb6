//! Changes to naga's tree. Bounds checks and the zeroing of workgroup memory are not among them:
//! `src/compiler/passes` adds those to the SPIR-V of every language.

mod builder;
mod edge_cases;
mod lenience;
pub mod operands;
mod pointers;
pub mod printing;
mod returns;
mod rewrite;

pub use edge_cases::define_edge_cases;
pub use rewrite::types_of;

use crate::failure::Result;
use crate::text::Source;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{Function, Module};

/// Turns what WGSL allows and naga's validator refuses into what both allow.
pub fn before_validation(module: &mut Module, source: &Source) -> Result<()> {
    functions_mut(module).for_each(returns::drop_unreachable_returns);
    lenience::mend(module, source)?;
    pointers::specialize(module, source)
}

/// Each function comes after those that it calls.
pub fn functions_mut(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    module.functions.iter_mut().map(|(_, function)| function).chain(entries)
}

/// The functions of a module that has one entry point, with what the validator found in each.
pub fn functions_with<'a>(
    module: &'a Module,
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a Function, &'a FunctionInfo)> {
    let called = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    called.chain([(&module.entry_points[0].function, info.get_entry_point(0))])
}
