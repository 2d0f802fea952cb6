//! Writes the entry point anew, with each segment in a loop over the group's threads.

use super::plan::{Local, Plan};
use super::storage::{inputs, result_of, Storage};
use super::thread::{built_in, Thread};
use crate::old::passes::builder::{Builder, Value};
use crate::old::passes::operands;
use naga::proc::{any_statement, Layouter};
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, ArraySize, BinaryOperator as Op, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, Module, Scalar, Statement, SwitchCase, SwitchValue, TypeInner, VectorSize,
};
use std::collections::HashMap;

/// What all threads carry lies on one stack.
const MOST_BYTES: u64 = 256 << 10;
const POSITION: TypeInner = TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 };

/// Nothing if the threads carry too much.
pub fn write(
    module: &mut Module,
    info: &FunctionInfo,
    mut plan: Plan,
    storage: &Storage,
) -> Option<Function> {
    let mut function = Function::default();
    let size = module.entry_points[0].workgroup_size;
    let threads = std::num::NonZeroU32::new(size.into_iter().fold(1, u32::saturating_mul))?;
    let mut code =
        Builder::new(&mut module.types, &mut function.expressions, &mut function.local_variables);
    let (number, position) = (code.ty(TypeInner::Scalar(Scalar::U32)), code.ty(POSITION));
    let variables = storage.variables.iter().map(|local| plan.function.local_variables[*local].ty);
    let values: Vec<_> =
        storage.values.iter().map(|value| code.handle_of(&info[*value].ty)).collect();
    let globals = module.global_variables.iter();
    let private: Vec<_> = globals
        .filter(|(_, each)| each.space == AddressSpace::Private)
        .map(|(handle, each)| (handle, each.ty))
        .collect();
    let elements: Vec<_> =
        variables.chain(values).chain(private.iter().map(|(_, ty)| *ty)).chain([number]).collect();

    let mut layouter = Layouter::default();
    layouter.update(module.to_ctx()).ok()?;
    let bytes: u64 = elements.iter().map(|ty| u64::from(layouter[*ty].to_stride())).sum();
    if bytes.saturating_mul(threads.get().into()) > MOST_BYTES {
        return None;
    }

    let mut code =
        Builder::new(&mut module.types, &mut function.expressions, &mut function.local_variables);
    let arrays = elements.into_iter().map(|base| {
        let (size, stride) = (ArraySize::Constant(threads), layouter[base].to_stride());
        let ty = code.ty(TypeInner::Array { base, size, stride });
        code.variable(ty)
    });
    let mut arrays = arrays.collect::<Vec<_>>().into_iter();
    let body = std::mem::take(&mut plan.function.body);
    let mut writer = Writer {
        variables: storage.variables.iter().copied().zip(&mut arrays).collect(),
        values: storage.values.iter().copied().zip(&mut arrays).collect(),
        private: private
            .iter()
            .map(|(global, _)| code.add(Expression::GlobalVariable(*global)))
            .zip(&mut arrays)
            .collect(),
        ended: arrays
            .next()
            .filter(|_| storage.returns_early)
            .map(|each| (each, code.variable(number))),
        plan: &plan,
        size,
        counters: [(); 3].map(|()| code.variable(number)),
        plain: HashMap::new(),
        of_group: HashMap::new(),
        thread: None,
    };
    writer.initialize(&mut code);
    writer.group_block(&mut code, body);
    function.body = code.block;
    function.arguments = [BuiltIn::WorkGroupId, BuiltIn::NumWorkGroups]
        .map(|each| FunctionArgument {
            name: None,
            ty: position,
            binding: Some(Binding::BuiltIn(each)),
        })
        .into();
    Some(function)
}

/// Values and variables of the old function are keys; what they map to is in the new one.
struct Writer<'a> {
    plan: &'a Plan,
    size: [u32; 3],
    counters: [Value; 3],
    /// Arrays with an element for each thread.
    variables: HashMap<Local, Value>,
    values: HashMap<Value, Value>,
    /// Each private variable, which holds the current thread's value, and its array.
    private: Vec<(Value, Value)>,
    /// An array that holds 1 for each thread that has returned, and the count of those.
    ended: Option<(Value, Value)>,
    plain: HashMap<Local, Value>,
    of_group: HashMap<Value, Value>,
    thread: Option<Thread>,
}

impl Writer<'_> {
    fn save_private(&self, code: &mut Builder) {
        for &(variable, array) in &self.private {
            let saved = self.own(code, array);
            code.copy(saved, variable);
        }
    }

    fn initialize(&mut self, code: &mut Builder) {
        if !self.private.is_empty() {
            self.for_each_thread(code, &mut |writer, code| writer.save_private(code));
        }
        for (local, variable) in self.plan.function.local_variables.iter() {
            if !self.variables.contains_key(&local) {
                self.plain.insert(local, code.variable(variable.ty));
            }
            let Some(init) = variable.init else { continue };
            let mut set = |writer: &mut Self, code: &mut Builder| {
                let (pointer, value) = (
                    writer.variable(code, local),
                    code.constant(&writer.plan.function.expressions, init),
                );
                code.store(pointer, value);
            };
            match self.variables.contains_key(&local) {
                true => self.for_each_thread(code, &mut set),
                false => set(self, code),
            }
        }
    }

    fn for_each_thread(
        &mut self,
        code: &mut Builder,
        fill: &mut dyn FnMut(&mut Self, &mut Builder),
    ) {
        let ([width, height, depth], counters) = (self.size, self.counters);
        code.count(counters[2], depth, 1, |code, z| {
            code.count(counters[1], height, 1, |code, y| {
                code.count(counters[0], width, 1, |code, x| {
                    self.thread = Some(Thread::at(code, self.size, [x, y, z]));
                    fill(self, code);
                    self.thread = None;
                })
            })
        });
    }

    /// The current thread's element of an array.
    fn own(&self, code: &mut Builder, base: Value) -> Value {
        let index = self.thread.as_ref().expect("only a thread has an element").index;
        code.add(Expression::Access { base, index })
    }

    fn variable(&self, code: &mut Builder, local: Local) -> Value {
        self.plain.get(&local).copied().unwrap_or_else(|| self.own(code, self.variables[&local]))
    }

    fn remember(&mut self, old: Value, new: Value) -> Value {
        self.thread
            .as_mut()
            .map_or(&mut self.of_group, |thread| &mut thread.values)
            .insert(old, new);
        new
    }

    /// The value as it is known here, read back, or computed again.
    fn get(&mut self, code: &mut Builder, old: Value) -> Value {
        let of_thread = self.thread.as_ref().and_then(|thread| thread.values.get(&old));
        if let Some(&known) = of_thread.or(self.of_group.get(&old)) {
            return known;
        }
        let new = match self.values.get(&old) {
            Some(&array) => {
                let pointer = self.own(code, array);
                code.load(pointer)
            }
            None => self.compute(code, old),
        };
        self.remember(old, new)
    }

    fn compute(&mut self, code: &mut Builder, old: Value) -> Value {
        let mut expression = self.plan.function.expressions[old].clone();
        match expression {
            Expression::LocalVariable(local) => return self.variable(code, local),
            Expression::FunctionArgument(at) => {
                let argument = &self.plan.function.arguments[at as usize];
                return built_in(
                    code,
                    self.size,
                    self.thread.as_ref(),
                    argument.ty,
                    argument.binding.as_ref(),
                );
            }
            _ => {}
        }
        for operand in operands::of_expression(&mut expression) {
            *operand = self.get(code, *operand);
        }
        code.add(expression)
    }

    fn group_block(&mut self, code: &mut Builder, block: Block) {
        for (statement, _) in block.span_into_iter() {
            match statement {
                Statement::Block(segment) => self.segment(code, segment),
                Statement::WorkGroupUniformLoad { pointer, result } => {
                    let pointer = self.get(code, pointer);
                    self.remember(result, code.load(pointer));
                }
                other => self.statement(code, other, Self::group_block),
            }
        }
    }

    fn segment(&mut self, code: &mut Builder, mut segment: Block) {
        let inputs = inputs(self.plan, &mut segment);
        let returns = any_statement(&segment, &mut |each| matches!(each, Statement::Return { .. }));
        self.for_each_thread(code, &mut |writer, code| {
            let mut body = code.nested(|code| {
                for &(variable, array) in &writer.private {
                    let saved = writer.own(code, array);
                    code.copy(variable, saved);
                }
                inputs.iter().for_each(|input| _ = writer.get(code, *input));
                writer.thread_block(code, std::mem::take(&mut segment));
                writer.save_private(code);
            });
            let zero = code.uint(0);
            if returns {
                let cases =
                    vec![SwitchCase { value: SwitchValue::Default, body, fall_through: false }];
                body = Block::from_vec(vec![Statement::Switch { selector: zero, cases }]);
            }
            let Some((ended, _)) = writer.ended else { return code.block.append(&mut body) };
            let ended = writer.own(code, ended);
            let ended = code.load(ended);
            let running = code.binary(ended, Op::Equal, zero);
            code.when(running, |code| code.block.append(&mut body));
        });
        // The group's loops may end only by the return of all its threads.
        if let Some((_, count)) = self.ended.filter(|_| returns) {
            let (count, all) = (code.load(count), code.uint(self.size.iter().product()));
            let done = code.binary(count, Op::Equal, all);
            code.when(done, |code| code.push(Statement::Return { value: None }));
        }
    }

    fn thread_block(&mut self, code: &mut Builder, block: Block) {
        for (statement, _) in block.span_into_iter() {
            if !matches!(statement, Statement::Return { .. }) {
                self.statement(code, statement, Self::thread_block);
                continue;
            }
            if let Some((ended, count)) = self.ended {
                let (ended, one, before) = (self.own(code, ended), code.uint(1), code.load(count));
                code.store(ended, one);
                let after = code.binary(before, Op::Add, one);
                code.store(count, after);
            }
            code.push(Statement::Break);
        }
    }

    fn statement(
        &mut self,
        code: &mut Builder,
        mut statement: Statement,
        block: fn(&mut Self, &mut Builder, Block),
    ) {
        if let Statement::Emit(range) = statement {
            for old in range {
                let new = self.compute(code, old);
                self.define(code, old, new);
            }
            return;
        }
        // A loop's `break_if` is computed in its blocks, so those come first.
        for inner in operands::blocks(&mut statement) {
            *inner = code.nested(|code| block(self, code, std::mem::take(inner)));
        }
        let result = result_of(&statement);
        let new = result.map(|old| {
            code.expressions.append(self.plan.function.expressions[old].clone(), code.span)
        });
        for operand in operands::of_statement(&mut statement) {
            *operand = new
                .filter(|_| result == Some(*operand))
                .unwrap_or_else(|| self.get(code, *operand));
        }
        code.push(statement);
        if let Some((old, new)) = result.zip(new) {
            self.define(code, old, new);
        }
    }

    fn define(&mut self, code: &mut Builder, old: Value, new: Value) {
        self.remember(old, new);
        if let Some(&array) = self.values.get(&old) {
            let pointer = self.own(code, array);
            code.store(pointer, new);
        }
    }
}
