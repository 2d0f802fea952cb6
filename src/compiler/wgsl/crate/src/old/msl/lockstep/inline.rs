//! Moves the barriers of other functions into the entry point, by inlining those functions.

use super::has_barrier;
use crate::old::failure::Result;
use crate::old::passes::builder::{Builder, Value};
use crate::old::passes::rewrite::{rewrite, Pass, Site};
use crate::old::passes::{analyze, operands};
use naga::compact::{compact, KeepUnused};
use naga::proc::any_statement;
use naga::{Block, Expression, Function, Handle, Module, Range, Statement};
use std::collections::HashMap;

/// Inlining can double a function with each level of calls.
const MOST_EXPRESSIONS: usize = 20_000;

/// A function that is too large, or that returns from its middle, stays a function.
pub fn inline_barriers(module: &mut Module) -> Result<()> {
    let info = analyze(module)?;
    rewrite(module, &info, &mut Inliner::default())?;
    compact(module, KeepUnused::No);
    Ok(())
}

#[derive(Default)]
struct Inliner {
    inlined: HashMap<Handle<Function>, Function>,
    /// For the value of each inlined call, the variable that it is read from.
    results: HashMap<Value, Value>,
}

impl Pass for Inliner {
    fn end_function(&mut self, handle: Handle<Function>, function: &Function) {
        self.results.clear();
        if !has_barrier(&function.body) || function.expressions.len() > MOST_EXPRESSIONS {
            return;
        }
        let mut rest = function.body.clone();
        replace_last_returns(&mut rest, None);
        if !any_statement(&rest, &mut |each| matches!(each, Statement::Return { .. })) {
            self.inlined.insert(handle, function.clone());
        }
    }

    fn expression(&mut self, code: &mut Builder, site: &mut Site) -> Result<Option<Value>> {
        if !matches!(site.expression, Expression::CallResult(callee) if self.inlined.contains_key(callee))
        {
            return Ok(None);
        }
        let ty = code.handle_of(site.resolution);
        let pointer = code.variable(ty);
        let value = code.expressions.append(Expression::Load { pointer }, code.span);
        self.results.insert(value, pointer);
        Ok(Some(value))
    }

    fn statement(&mut self, code: &mut Builder, statement: Statement) {
        match statement {
            Statement::Call { function, arguments, result }
                if self.inlined.contains_key(&function) =>
            {
                let mut body = copy_body(code, &self.inlined[&function], &arguments);
                replace_last_returns(&mut body, result.map(|value| self.results[&value]));
                code.block.append(&mut body);
                if let Some(value) = result {
                    code.push(Statement::Emit(Range::new_from_bounds(value, value)));
                }
            }
            other => code.push(other),
        }
    }
}

/// Gives the function's variables their first values, and returns its body in terms of `code`.
fn copy_body(code: &mut Builder, function: &Function, arguments: &[Value]) -> Block {
    let locals = function.local_variables.iter();
    let variables: Vec<_> = locals.map(|(_, local)| code.variable(local.ty)).collect();
    let mut values: Vec<Value> = Vec::new();
    for (_, expression) in function.expressions.iter() {
        values.push(match expression.clone() {
            Expression::FunctionArgument(at) => arguments[at as usize],
            Expression::LocalVariable(local) => variables[local.index()],
            mut copy => {
                operands::of_expression(&mut copy)
                    .into_iter()
                    .for_each(|each| *each = values[each.index()]);
                code.expressions.append(copy, code.span)
            }
        });
    }
    for ((_, local), &variable) in function.local_variables.iter().zip(&variables) {
        let first = match local.init {
            Some(init) => code.constant(&function.expressions, init),
            None => code.add(Expression::ZeroValue(local.ty)),
        };
        code.store(variable, first);
    }
    let mut body = function.body.clone();
    operands::for_each_statement(&mut body, &mut |statement| {
        if let Statement::Emit(range) = statement {
            // No argument or variable is in a range, so the copies lie side by side too.
            if let Some((first, last)) = range.first_and_last() {
                *range = Range::new_from_bounds(values[first.index()], values[last.index()]);
            }
        }
        operands::of_statement(statement).into_iter().for_each(|each| *each = values[each.index()]);
    });
    body
}

/// Turns each `return` that nothing follows into a store of its value.
fn replace_last_returns(block: &mut Block, result: Option<Value>) {
    let Some(last) = block.last_mut() else { return };
    match *last {
        Statement::Return { value } => {
            *last = match result.zip(value) {
                Some((pointer, value)) => Statement::Store { pointer, value },
                None => Statement::Block(Block::new()),
            }
        }
        Statement::If { .. } | Statement::Block(_) => {
            operands::blocks(last).into_iter().for_each(|inner| replace_last_returns(inner, result))
        }
        _ => {}
    }
}
