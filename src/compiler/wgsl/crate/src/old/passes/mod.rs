//! Changes to a module with one entry point that every target needs.

mod bounds;
pub mod builder;
mod edge_cases;
pub mod operands;
pub mod rewrite;
mod zeroing;

pub use bounds::check_bounds;
pub use edge_cases::define_edge_cases;
pub use zeroing::zero_group_memory;

use crate::old::failure::{Failure, Result};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Function, Module};

/// The types and uses in a module that was valid before a pass changed it.
pub fn analyze(module: &Module) -> Result<ModuleInfo> {
    Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate_resolved_overrides(module)
        .map_err(|error| Failure::from_validation(&error))
}

pub fn functions_mut(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    module.functions.iter_mut().map(|(_, function)| function).chain(entries)
}
