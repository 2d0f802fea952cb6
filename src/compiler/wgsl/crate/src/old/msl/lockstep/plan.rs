//! Sorts an entry point's statements into those of the group and those of each thread.

use super::is_barrier;
use crate::old::passes::builder::Value;
use crate::old::passes::operands::{self, nested};
use naga::{
    Binding, Block, BuiltIn, Expression, Function, Handle, LocalVariable, Module, Range, Span,
    Statement, StorageAccess,
};
use std::collections::HashSet;

pub type Local = Handle<LocalVariable>;

pub struct Plan {
    /// A copy of the entry point, whose body holds the group's statements. Each `Block` among them
    /// is a segment: statements that every thread runs in turn.
    pub function: Function,
    /// The variables that steer the group. There is one of each for all threads.
    pub shared: HashSet<Local>,
    /// For each expression, whether it is the same for all threads.
    pub uniform: Vec<bool>,
}

impl Plan {
    pub fn of(module: &Module) -> Option<Self> {
        let mut function = module.entry_points[0].function.clone();
        let mut body = std::mem::take(&mut function.body);
        let mut plan = Self { function, shared: HashSet::new(), uniform: Vec::new() };
        // A store to a shared variable is the group's too, and so is all that decides it.
        let mut needed = HashSet::new();
        loop {
            let before = needed.len();
            plan.collect_needs(&mut body, &mut needed)?;
            if needed.len() == before {
                break;
            }
        }
        plan.find_uniform(module);
        if !needed.iter().all(|value| plan.uniform[value.index()]) {
            return None;
        }
        plan.function.body = plan.segmented(body);
        Some(plan)
    }

    pub fn operands(&self, value: Value) -> Vec<Value> {
        let mut expression = self.function.expressions[value].clone();
        operands::of_expression(&mut expression).into_iter().map(|operand| *operand).collect()
    }

    /// The variable that a pointer leads into.
    fn root(&self, pointer: Value) -> &Expression {
        match self.function.expressions[pointer] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.root(base)
            }
            ref other => other,
        }
    }

    fn is_shared(&self, pointer: Value) -> bool {
        matches!(self.root(pointer), Expression::LocalVariable(local) if self.shared.contains(local))
    }

    /// For a statement that stands among the group's.
    fn belongs_to_group(&self, statement: &mut Statement) -> bool {
        matches!(statement, Statement::Return { .. })
            || jumps_out(statement, true)
            || self.involves_group(statement)
    }

    fn involves_group(&self, statement: &mut Statement) -> bool {
        match statement {
            Statement::Store { pointer, .. } => self.is_shared(*pointer),
            Statement::Call { arguments, .. } => arguments.iter().any(|each| self.is_shared(*each)),
            _ if is_barrier(statement) => true,
            _ => nested(statement).any(|inner| self.involves_group(inner)),
        }
    }

    /// Adds the values that the group's statements need. Nothing if the group cannot run one.
    fn collect_needs(&mut self, block: &mut Block, needed: &mut HashSet<Value>) -> Option<()> {
        for statement in block.iter_mut() {
            if !self.belongs_to_group(statement) {
                // A thread leaves its segment by a `break`, which only works outside these.
                if returns_from_loop_or_switch(statement, false) {
                    return None;
                }
                continue;
            }
            if matches!(statement, Statement::Call { .. }) {
                return None;
            }
            let mut pending: Vec<_> =
                operands::of_statement(statement).into_iter().map(|each| *each).collect();
            while let Some(value) = pending.pop() {
                if let Expression::LocalVariable(local) = self.function.expressions[value] {
                    self.shared.insert(local);
                }
                if needed.insert(value) {
                    pending.extend(self.operands(value));
                }
            }
            for inner in operands::blocks(statement) {
                self.collect_needs(inner, needed)?;
            }
        }
        Some(())
    }

    fn find_uniform(&mut self, module: &Module) {
        for (value, expression) in self.function.expressions.iter() {
            let uniform = match *expression {
                Expression::FunctionArgument(at) => matches!(
                    self.function.arguments[at as usize].binding,
                    Some(Binding::BuiltIn(BuiltIn::WorkGroupId | BuiltIn::NumWorkGroups))
                ),
                Expression::LocalVariable(local) => self.shared.contains(&local),
                Expression::Load { pointer } => match *self.root(pointer) {
                    Expression::GlobalVariable(global) => !module.global_variables[global]
                        .space
                        .access()
                        .contains(StorageAccess::STORE),
                    _ => true,
                },
                Expression::CallResult(_)
                | Expression::AtomicResult { .. }
                | Expression::ImageLoad { .. }
                | Expression::ImageSample { .. } => false,
                _ => true,
            };
            let operands = self.operands(value);
            self.uniform.push(uniform && operands.iter().all(|each| self.uniform[each.index()]));
        }
    }

    fn segmented(&self, block: Block) -> Block {
        let (mut result, mut segment) = (Block::new(), Block::new());
        self.sort(block, &mut result, &mut segment);
        end_segment(&mut result, &mut segment);
        result
    }

    fn sort(&self, block: Block, group: &mut Block, segment: &mut Block) {
        for (mut statement, span) in block.span_into_iter() {
            if let Statement::Emit(range) = statement {
                // A uniform value depends on nothing that the open segment changes.
                for value in range {
                    let owner =
                        if self.uniform[value.index()] { &mut *group } else { &mut *segment };
                    owner.push(Statement::Emit(Range::new_from_bounds(value, value)), span);
                }
            } else if let Statement::Block(inner) = statement {
                self.sort(inner, group, segment);
            } else if self.belongs_to_group(&mut statement) {
                end_segment(group, segment);
                for inner in operands::blocks(&mut statement) {
                    *inner = self.segmented(std::mem::take(inner));
                }
                if !matches!(statement, Statement::ControlBarrier(_)) {
                    group.push(statement, span);
                }
            } else {
                segment.push(statement, span);
            }
        }
    }
}

fn end_segment(group: &mut Block, segment: &mut Block) {
    if !segment.is_empty() {
        group.push(Statement::Block(std::mem::take(segment)), Span::UNDEFINED);
    }
}

/// Whether a `continue`, or a `break` if those count, leaves the statement.
fn jumps_out(statement: &mut Statement, breaks: bool) -> bool {
    match statement {
        Statement::Break => breaks,
        Statement::Continue => true,
        Statement::Loop { .. } => false,
        Statement::Switch { .. } => nested(statement).any(|inner| jumps_out(inner, false)),
        _ => nested(statement).any(|inner| jumps_out(inner, breaks)),
    }
}

fn returns_from_loop_or_switch(statement: &mut Statement, inside: bool) -> bool {
    if let Statement::Return { .. } = statement {
        return inside;
    }
    let inside = inside || matches!(statement, Statement::Loop { .. } | Statement::Switch { .. });
    nested(statement).any(|inner| returns_from_loop_or_switch(inner, inside))
}
