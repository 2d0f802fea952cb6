//! Writes naga's tree.

use super::operands;
use naga::{
    Arena, BinaryOperator, Block, Expression, Handle, Literal, LocalVariable, MathFunction, Range,
    Span, Statement, Type, TypeInner, UniqueArena,
};

pub type Value = Handle<Expression>;

/// Appends expressions to a function, and to `block` the statements that evaluate them.
pub struct Builder<'a> {
    pub types: &'a mut UniqueArena<Type>,
    pub expressions: &'a mut Arena<Expression>,
    pub locals: &'a Arena<LocalVariable>,
    pub block: Block,
    pub span: Span,
}

impl<'a> Builder<'a> {
    pub fn new(
        types: &'a mut UniqueArena<Type>,
        expressions: &'a mut Arena<Expression>,
        locals: &'a Arena<LocalVariable>,
    ) -> Self {
        Self { types, expressions, locals, block: Block::new(), span: Span::UNDEFINED }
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

    /// A copy of a constant expression from elsewhere.
    pub fn constant(&mut self, source: &Arena<Expression>, value: Value) -> Value {
        let mut expression = source[value].clone();
        for operand in operands::of_expression(&mut expression) {
            *operand = self.constant(source, *operand);
        }
        self.add(expression)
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
}
