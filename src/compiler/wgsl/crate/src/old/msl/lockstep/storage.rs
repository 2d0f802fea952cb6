//! Finds what a thread carries from one segment to the next.

use super::plan::{Local, Plan};
use crate::old::passes::builder::Value;
use crate::old::passes::operands;
use naga::{Block, Expression, Statement};
use std::collections::{BTreeSet, HashMap, HashSet};

/// A deeper value is stored rather than computed again.
const DEEPEST_RECOMPUTED: u32 = 8;

#[derive(Default)]
pub struct Storage {
    /// The variables and values that need an element for each thread.
    pub variables: BTreeSet<Local>,
    pub values: BTreeSet<Value>,
    /// Whether a thread may return while a segment is yet to come.
    pub returns_early: bool,
}

impl Storage {
    pub fn of(plan: &mut Plan) -> Self {
        let mut body = std::mem::take(&mut plan.function.body);
        let mut finder = Finder {
            plan,
            storage: Self::default(),
            depths: Vec::new(),
            homes: HashMap::new(),
            open: Vec::new(),
            blocks: 0,
            returned: false,
        };
        finder.measure_depths();
        finder.group(&mut body, false);
        let storage = finder.storage;
        plan.function.body = body;
        storage
    }
}

/// The values that a segment uses and does not compute.
pub fn inputs(plan: &Plan, segment: &mut Block) -> BTreeSet<Value> {
    let (mut used, mut computed) = (BTreeSet::new(), HashSet::new());
    operands::for_each_statement(segment, &mut |statement| {
        if let Statement::Emit(range) = statement {
            computed.extend(range.clone());
            used.extend(range.clone().flat_map(|value| plan.operands(value)));
        }
        computed.extend(result_of(statement));
        used.extend(operands::of_statement(statement).into_iter().map(|operand| *operand));
    });
    used.retain(|value| !computed.contains(value));
    used
}

pub fn result_of(statement: &Statement) -> Option<Value> {
    match *statement {
        Statement::Call { result, .. } | Statement::Atomic { result, .. } => result,
        _ => None,
    }
}

struct Finder<'a> {
    plan: &'a Plan,
    storage: Storage,
    /// For each value, how deep the arithmetic is that gives it again; huge if none does.
    depths: Vec<u32>,
    /// For each variable that is overwritten before it is read, the block that does so.
    homes: HashMap<Local, u32>,
    /// The numbers of the blocks around this statement, within its segment.
    open: Vec<u32>,
    blocks: u32,
    returned: bool,
}

impl Finder<'_> {
    fn measure_depths(&mut self) {
        for (value, expression) in self.plan.function.expressions.iter() {
            let below = self.plan.operands(value).into_iter().map(|each| self.depths[each.index()]);
            self.depths.push(match expression {
                _ if self.plan.uniform[value.index()] => 0,
                Expression::Load { .. }
                | Expression::CallResult(_)
                | Expression::AtomicResult { .. }
                | Expression::ImageLoad { .. }
                | Expression::ImageSample { .. } => u32::MAX,
                _ => below.max().unwrap_or(0).saturating_add(1),
            });
        }
    }

    fn group(&mut self, block: &mut Block, in_loop: bool) {
        for statement in block.iter_mut() {
            let in_loop = in_loop || matches!(statement, Statement::Loop { .. });
            if let Statement::Block(segment) = statement {
                self.storage.returns_early |= self.returned;
                inputs(self.plan, segment).into_iter().for_each(|value| self.carry(value));
                self.lane_block(segment);
                self.storage.returns_early |= self.returned && in_loop;
            } else {
                operands::blocks(statement)
                    .into_iter()
                    .for_each(|inner| self.group(inner, in_loop));
            }
        }
    }

    /// Makes a value from an earlier segment available.
    fn carry(&mut self, value: Value) {
        match self.plan.function.expressions[value] {
            _ if self.plan.uniform[value.index()] => {}
            // A pointer cannot be stored, so the way to it is always taken again.
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.storage.variables.extend(self.variable_at(base));
                self.plan.operands(value).into_iter().for_each(|operand| self.carry(operand));
            }
            _ if self.depths[value.index()] > DEEPEST_RECOMPUTED => {
                self.storage.values.insert(value);
            }
            _ => {}
        }
    }

    fn variable_at(&self, value: Value) -> Option<Local> {
        match self.plan.function.expressions[value] {
            Expression::LocalVariable(local) if !self.plan.shared.contains(&local) => Some(local),
            _ => None,
        }
    }

    /// A variable can serve all threads in turn if each use follows a store in the same segment.
    fn lane_block(&mut self, block: &mut Block) {
        let number = self.blocks;
        self.blocks += 1;
        self.open.push(number);
        for statement in block.iter_mut() {
            let mut used: Vec<_> =
                operands::of_statement(statement).into_iter().map(|each| *each).collect();
            match *statement {
                Statement::Emit(ref range) => {
                    used.extend(range.clone().flat_map(|value| self.plan.operands(value)))
                }
                Statement::Store { pointer, .. } => {
                    if let Some(local) =
                        self.variable_at(pointer).filter(|local| !self.is_set(*local))
                    {
                        self.homes.insert(local, number);
                    }
                }
                Statement::Return { .. } => self.returned = true,
                _ => {}
            }
            let unset = used
                .into_iter()
                .filter_map(|value| self.variable_at(value))
                .filter(|local| !self.is_set(*local));
            let unset: Vec<_> = unset.collect();
            self.storage.variables.extend(unset);
            operands::blocks(statement).into_iter().for_each(|inner| self.lane_block(inner));
        }
        self.open.pop();
    }

    fn is_set(&self, local: Local) -> bool {
        self.homes.get(&local).is_some_and(|home| self.open.contains(home))
    }
}
