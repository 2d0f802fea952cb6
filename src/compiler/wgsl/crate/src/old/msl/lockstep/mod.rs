//! Lets one CPU thread run a whole workgroup, with a loop over its threads between each two
//! barriers. Such loops vectorize, and cost far less than a switch between fibers for each thread.
//!
//! What surrounds a barrier runs once for the group, so it must be the same for all its threads.
//! Where that cannot be shown, the shader is left as it is.

mod inline;
mod lanes;
mod plan;
mod storage;
mod thread;

use crate::old::failure::Result;
use crate::old::passes::analyze;
use naga::proc::any_statement;
use naga::{Block, Module, Statement};

fn is_barrier(statement: &Statement) -> bool {
    matches!(statement, Statement::ControlBarrier(_) | Statement::WorkGroupUniformLoad { .. })
}

fn has_barrier(block: &Block) -> bool {
    any_statement(block, &mut is_barrier)
}

fn has_subgroup_operation(block: &Block) -> bool {
    use Statement as S;
    any_statement(block, &mut |statement| {
        matches!(
            statement,
            S::SubgroupBallot { .. }
                | S::SubgroupGather { .. }
                | S::SubgroupCollectiveOperation { .. }
        )
    })
}

fn in_any_function(module: &Module, test: fn(&Block) -> bool) -> bool {
    module.functions.iter().any(|(_, function)| test(&function.body))
}

/// The module with an entry point that stands for a whole group, if it has barriers and can have one.
pub fn for_whole_group(original: &Module) -> Result<Option<Module>> {
    let anywhere = |test: fn(&Block) -> bool| {
        test(&original.entry_points[0].function.body) || in_any_function(original, test)
    };
    if !anywhere(has_barrier) || anywhere(has_subgroup_operation) {
        return Ok(None);
    }
    let mut module = original.clone();
    if in_any_function(&module, has_barrier) {
        inline::inline_barriers(&mut module)?;
    }
    let plan = plan::Plan::of(&module).filter(|_| !in_any_function(&module, has_barrier));
    let Some(mut plan) = plan else { return Ok(None) };
    let (info, storage) = (analyze(&module)?, storage::Storage::of(&mut plan));
    let Some(function) = lanes::write(&mut module, info.get_entry_point(0), plan, &storage) else {
        return Ok(None);
    };
    module.entry_points[0].function = function;
    Ok(Some(module))
}
