//! The most WGSL that kernlet takes, beyond `src/core/input_limits.hpp`. naga and the drivers copy
//! constants and inline functions without a bound, so a short text could use up any memory.

use crate::failure::{Failure, Result};
use crate::passes::operands::for_each_statement;
use crate::text::Source;
use naga::proc::Layouter;
use naga::valid::ModuleInfo;
use naga::{AddressSpace, Module, Statement};

pub const TOKENS: usize = 1_000_000;
/// Brackets, template lists and signs before an operand.
pub const NESTING: usize = 150;
/// Of one type: its levels, and the members of all its structs, repeats counted.
pub const TYPE_DEPTH: u32 = 64;
pub const TYPE_MEMBERS: u64 = 100_000;
/// The numbers in one constant, and in all mentions of constant arrays and structs.
pub const CONSTANT_NUMBERS: u64 = 65_536;
pub const COPIED_NUMBERS: u64 = 1_000_000;
/// Operations, with each function counted once for each way that leads to it.
pub const OPERATIONS: usize = 1_000_000;
/// For one value, and for all of a thread's variables. WebGPU promises 8.
const THREAD_MEMORY_KIB: u64 = 256;

pub fn past(limit: impl std::fmt::Display, what: &str) -> Failure {
    Failure::new(format!("this is past the limit of {limit} {what}"))
}

pub fn too_many_operations() -> Failure {
    past(OPERATIONS, "operations, counted with every call written out. Use a loop.")
}

/// `module` has one entry point, and nothing that it does not use.
pub fn check_inlined_size(module: &mut Module, source: &Source) -> Result<()> {
    let mut sizes = Vec::new();
    for function in crate::passes::functions_mut(module) {
        let mut size = function.expressions.len() + 1;
        let mut last_call = None;
        for_each_statement(&mut function.body, &mut |statement, span| {
            if let (Statement::Call { function, .. }, ..=OPERATIONS) = (statement, size) {
                size += sizes[function.index()];
                last_call = source.offset(*span);
            }
        });
        if size > OPERATIONS {
            return Err(too_many_operations().at(last_call));
        }
        sizes.push(size);
    }
    Ok(())
}

/// Checks a thread's own memory, and returns the bytes of the group's.
pub fn check_memory(module: &Module, info: &ModuleInfo, source: &Source) -> Result<u64> {
    let mut layouter = Layouter::default();
    layouter.update(module.to_ctx()).map_err(|_| Failure::unforeseen())?;
    let size_of = |ty| u64::from(layouter[ty].to_stride());
    let check = |what: &str, bytes: u64, span| {
        if bytes <= THREAD_MEMORY_KIB << 10 {
            return Ok(());
        }
        let limit = format!("the limit of {THREAD_MEMORY_KIB} KiB");
        Err(source
            .failure(span, format!("{what} {bytes} bytes, past {limit}. Use a storage buffer.")))
    };
    let (mut group, mut own) = (0, 0);
    let mut add_own = |ty, span| {
        own += size_of(ty);
        check("a thread's own variables take", own, span)
    };
    for (handle, variable) in module.global_variables.iter() {
        match variable.space {
            AddressSpace::WorkGroup => group += size_of(variable.ty),
            AddressSpace::Private => {
                add_own(variable.ty, module.global_variables.get_span(handle))?
            }
            _ => {}
        }
    }
    for (function, info) in crate::passes::functions_with(module, info) {
        for (handle, local) in function.local_variables.iter() {
            add_own(local.ty, function.local_variables.get_span(handle))?;
        }
        for (handle, _) in function.expressions.iter() {
            let bytes = info[handle].ty.handle().map_or(0, size_of);
            check("this copies a value of", bytes, function.expressions.get_span(handle))?;
        }
    }
    Ok(group)
}
