//! naga checks a format by narrower rules than kernlet's: no flags, no vectors and no bools. So it
//! is not shown the printing calls, and `src/compiler/spirv/passes/printing.cpp` checks them.

use super::functions_mut;
use super::operands::for_each_statement;
use naga::{Expression, Handle, Module, Statement};

type Call = (String, Vec<Handle<Expression>>);

fn for_each_call(
    module: &mut Module,
    visit: &mut dyn FnMut(&mut String, &mut Vec<Handle<Expression>>),
) {
    for function in functions_mut(module) {
        for_each_statement(&mut function.body, &mut |statement, _| {
            if let Statement::DebugPrintf { format, arguments } = statement {
                visit(format, arguments);
            }
        });
    }
}

/// Leaves each call with an empty format and no arguments.
pub fn hide(module: &mut Module) -> Vec<Call> {
    let mut calls = Vec::new();
    for_each_call(module, &mut |format, arguments| {
        calls.push((std::mem::take(format), std::mem::take(arguments)));
    });
    calls
}

pub fn restore(module: &mut Module, calls: Vec<Call>) {
    let mut calls = calls.into_iter();
    for_each_call(module, &mut |format, arguments| {
        (*format, *arguments) = calls.next().unwrap_or_default();
    });
}
