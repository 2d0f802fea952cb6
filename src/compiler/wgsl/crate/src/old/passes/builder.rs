//! Writes naga's tree.

use super::operands;
use naga::proc::TypeResolution;
use naga::{
    Arena, BinaryOperator, Block, Expression, Handle, Literal, LocalVariable, MathFunction, Range,
    Span, Statement, Type, TypeInner, UniqueArena,
};

pub type Value = Handle<Expression>;

/// Appends expressions to a function, and to `block` the statements that evaluate them.
pub struct Builder<'a> {
    pub types: &'a mut UniqueArena<Type>,
    pub expressions: &'a mut Arena<Expression>,
    locals: &'a mut Arena<LocalVariable>,
    pub block: Block,
    pub span: Span,
}

impl<'a> Builder<'a> {
    pub fn new(
        types: &'a mut UniqueArena<Type>,
        expressions: &'a mut Arena<Expression>,
        locals: &'a mut Arena<LocalVariable>,
    ) -> Self {
        Self { types, expressions, locals, block: Block::new(), span: Span::UNDEFINED }
    }

    /// A pointer to a new local variable.
    pub fn variable(&mut self, ty: Handle<Type>) -> Value {
        let local = self.locals.append(LocalVariable { name: None, ty, init: None }, self.span);
        self.add(Expression::LocalVariable(local))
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

    pub fn handle_of(&mut self, ty: &TypeResolution) -> Handle<Type> {
        ty.handle().unwrap_or_else(|| self.ty(ty.inner_with(self.types).clone()))
    }

    /// A copy of a constant expression from elsewhere.
    pub fn constant(&mut self, source: &Arena<Expression>, value: Value) -> Value {
        let mut expression = source[value].clone();
        for operand in operands::of_expression(&mut expression) {
            *operand = self.constant(source, *operand);
        }
        self.add(expression)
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

    pub fn copy(&mut self, to: Value, from: Value) {
        let value = self.load(from);
        self.store(to, value);
    }

    pub fn clear(&mut self, pointer: Value, ty: Handle<Type>) {
        let zero = self.add(Expression::ZeroValue(ty));
        self.store(pointer, zero);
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
