//! Lets one CPU thread run a whole workgroup, with a loop over its threads between each two
//! barriers. Such loops vectorize, and cost far less than a switch between fibers for each thread.
//!
//! What surrounds a barrier runs once for the group, so it must be the same for all its threads.
//! Where that cannot be shown, the shader is left as it is.

mod lanes;
mod plan;
mod storage;

use crate::failure::Result;
use crate::passes::analyze;
use naga::proc::any_statement;
use naga::{AddressSpace, Block, Module, Statement};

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

/// Whether the entry point now stands for a whole group.
pub fn run_group_in_one_thread(module: &mut Module) -> Result<bool> {
    let entry = &module.entry_points[0].function;
    let meets = |body| has_barrier(body) || has_subgroup_operation(body);
    if !has_barrier(&entry.body)
        || has_subgroup_operation(&entry.body)
        || module.functions.iter().any(|(_, function)| meets(&function.body))
        || module.global_variables.iter().any(|(_, each)| each.space == AddressSpace::Private)
    {
        return Ok(false);
    }
    let info = analyze(module)?;
    let Some(mut plan) = plan::Plan::of(module) else { return Ok(false) };
    let storage = storage::Storage::of(&mut plan);
    let function = lanes::write(module, info.get_entry_point(0), plan, &storage);
    Ok(function.map(|function| module.entry_points[0].function = function).is_some())
}
