//! Replaces expressions by longer computations. naga wants each operand to come before its user,
//! so a function is copied with the new expressions in between.

use super::operands;
use crate::failure::Result;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    Arena, BinaryOperator, Block, Expression, Function, Handle, Literal, MathFunction, Module,
    Range, Span, Statement, Type, TypeInner, UniqueArena,
};

pub type Value = Handle<Expression>;

/// Appends expressions to a function, and to `block` the statements that evaluate them.
pub struct Builder<'a> {
    pub types: &'a mut UniqueArena<Type>,
    pub expressions: &'a mut Arena<Expression>,
    pub block: Block,
    pub span: Span,
}

impl<'a> Builder<'a> {
    pub fn new(types: &'a mut UniqueArena<Type>, expressions: &'a mut Arena<Expression>) -> Self {
        Self { types, expressions, block: Block::new(), span: Span::UNDEFINED }
    }

    pub fn add(&mut self, expression: Expression) -> Value {
        let emitted = !expression.needs_pre_emit();
        let value = self.expressions.append(expression, self.span);
        if emitted {
            self.push(Statement::Emit(Range::new_from_bounds(value, value)));
        }
        value
    }

    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement, self.span);
    }

    /// The statements that `fill` adds, as a block of their own.
    pub fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        fill(self);
        std::mem::replace(&mut self.block, outer)
    }

    pub fn ty(&mut self, inner: TypeInner) -> Handle<Type> {
        self.types.insert(Type { name: None, inner }, Span::UNDEFINED)
    }

    pub fn uint(&mut self, value: u32) -> Value {
        self.add(Expression::Literal(Literal::U32(value)))
    }

    /// `literal` in each component of `shape`, which is a scalar or a vector.
    pub fn splat(&mut self, literal: Literal, shape: &TypeInner) -> Value {
        let value = self.add(Expression::Literal(literal));
        match *shape {
            TypeInner::Vector { size, .. } => self.add(Expression::Splat { size, value }),
            _ => value,
        }
    }

    pub fn binary(&mut self, left: Value, op: BinaryOperator, right: Value) -> Value {
        self.add(Expression::Binary { op, left, right })
    }

    pub fn math(&mut self, fun: MathFunction, arguments: &[Value]) -> Value {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|position| arguments.get(position).copied());
        self.add(Expression::Math { fun, arg: arguments[0], arg1, arg2, arg3 })
    }

    pub fn load(&mut self, pointer: Value) -> Value {
        self.add(Expression::Load { pointer })
    }

    pub fn store(&mut self, pointer: Value, value: Value) {
        self.push(Statement::Store { pointer, value });
    }

    pub fn when(&mut self, condition: Value, accept: impl FnOnce(&mut Self)) {
        let accept = self.nested(accept);
        self.push(Statement::If { condition, accept, reject: Block::new() });
    }

    /// A loop in which the variable `counter` goes from 0 to below `end`.
    pub fn count(
        &mut self,
        counter: Value,
        end: u32,
        step: u32,
        fill: impl FnOnce(&mut Self, Value),
    ) {
        let [zero, end, step] = [0, end, step].map(|number| self.uint(number));
        self.store(counter, zero);
        let body = self.nested(|code| {
            let index = code.load(counter);
            let done = code.binary(index, BinaryOperator::GreaterEqual, end);
            code.when(done, |code| code.push(Statement::Break));
            fill(code, index);
            let next = code.binary(index, BinaryOperator::Add, step);
            code.store(counter, next);
        });
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
    }
}

/// One expression that a pass may replace, with its operands in the new function.
pub struct Site<'a> {
    pub expression: &'a Expression,
    /// Types, as they were before the pass.
    pub result: TypeInner,
    pub operands: Vec<(Value, TypeInner)>,
    /// The functions so far. A pass may add one and call it.
    pub functions: &'a mut Arena<Function>,
}

type Replace<'a> = dyn FnMut(&mut Builder, Site) -> Result<Option<Value>> + 'a;

pub fn rewrite(module: &mut Module, info: &ModuleInfo, replace: &mut Replace) -> Result<()> {
    let mut old_functions = module.functions.take();
    let Module { types, functions, entry_points, .. } = module;
    let mut moved = Vec::new();
    for (handle, mut function, span) in old_functions.drain() {
        rewrite_function(&mut function, &info[handle], types, functions, &moved, replace)?;
        moved.push(functions.append(function, span));
    }
    let entry = &mut entry_points[0].function;
    rewrite_function(entry, info.get_entry_point(0), types, functions, &moved, replace)
}

fn rewrite_function(
    function: &mut Function,
    info: &FunctionInfo,
    types: &mut UniqueArena<Type>,
    functions: &mut Arena<Function>,
    moved: &[Handle<Function>],
    replace: &mut Replace,
) -> Result<()> {
    let mut old_expressions = function.expressions.take();
    let mut code = Builder::new(types, &mut function.expressions);
    // For each old expression, its value and the statements that evaluate it.
    let mut values: Vec<Value> = Vec::new();
    let mut steps = Vec::new();
    for (old, mut expression, span) in old_expressions.drain() {
        let type_of = |value: Value| info[value].ty.inner_with(code.types).clone();
        let operands = operands::of_expression(&mut expression).into_iter().map(|operand| {
            let ty = type_of(*operand);
            *operand = values[operand.index()];
            (*operand, ty)
        });
        let (operands, result) = (operands.collect(), type_of(old));
        if let Expression::CallResult(callee) = &mut expression {
            *callee = moved[callee.index()];
        }
        code.span = span;
        let site = Site { expression: &expression, result, operands, functions };
        let replacement = replace(&mut code, site).map_err(|failure| failure.at(span))?;
        values.push(replacement.unwrap_or_else(|| code.add(expression)));
        steps.push(std::mem::take(&mut code.block));
    }
    function.named_expressions.clear();
    for (_, local) in function.local_variables.iter_mut() {
        local.init = local.init.map(|init| values[init.index()]);
    }
    function.body = rewrite_block(std::mem::take(&mut function.body), &values, &mut steps, moved);
    Ok(())
}

fn rewrite_block(
    block: Block,
    values: &[Value],
    steps: &mut [Block],
    moved: &[Handle<Function>],
) -> Block {
    let mut result = Block::new();
    for (mut statement, span) in block.span_into_iter() {
        if let Statement::Emit(range) = statement {
            range.for_each(|old| result.append(&mut steps[old.index()]));
            continue;
        }
        if let Statement::Call { function, .. } = &mut statement {
            *function = moved[function.index()];
        }
        for operand in operands::of_statement(&mut statement) {
            *operand = values[operand.index()];
        }
        for inner in operands::blocks(&mut statement) {
            *inner = rewrite_block(std::mem::take(inner), values, steps, moved);
        }
        result.push(statement, span);
    }
    result
}
