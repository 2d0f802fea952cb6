//! Flattens long chains of `else if`. naga nests each branch in the last, and compilers limit that.

use crate::old::passes::{functions_mut, operands};
use naga::{Arena, Block, Expression, Literal, Module, Span, Statement, SwitchCase, SwitchValue};

const LONGEST_NESTED: usize = 16;

pub fn flatten_chains(module: &mut Module) {
    for function in functions_mut(module) {
        flatten(&mut function.body, &mut function.expressions);
    }
}

/// A chain becomes a `switch` with one case, in which each branch ends in a `break`.
fn flatten(block: &mut Block, expressions: &mut Arena<Expression>) {
    for statement in block.iter_mut() {
        if length(statement) > LONGEST_NESTED && !breaks(statement) {
            let mut body = Block::from_vec(vec![std::mem::replace(statement, Statement::Break)]);
            while let Some(Statement::If { accept, reject, .. }) = body.last_mut() {
                if !accept.last().is_some_and(Statement::is_terminator) {
                    accept.push(Statement::Break, Span::UNDEFINED);
                }
                let mut rest = std::mem::take(reject);
                if rest.is_empty() {
                    break;
                }
                body.append(&mut rest);
            }
            let selector =
                expressions.append(Expression::Literal(Literal::U32(0)), Span::UNDEFINED);
            let cases = vec![SwitchCase { value: SwitchValue::Default, body, fall_through: false }];
            *statement = Statement::Switch { selector, cases };
        }
        operands::blocks(statement).into_iter().for_each(|inner| flatten(inner, expressions));
    }
}

fn length(statement: &Statement) -> usize {
    match statement {
        Statement::If { reject, .. } => 1 + reject.last().map_or(0, length),
        _ => 0,
    }
}

/// Whether a `break` leaves the statement. The new `switch` would catch it.
fn breaks(statement: &mut Statement) -> bool {
    match statement {
        Statement::Break => true,
        Statement::Loop { .. } | Statement::Switch { .. } => false,
        _ => operands::nested(statement).any(breaks),
    }
}
