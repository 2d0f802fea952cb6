//! Writes naga's tree.

use super::operands;
use crate::constants::Numeric;
use naga::{
    Arena, BinaryOperator, Block, Expression, Handle, Literal, LocalVariable, MathFunction, Range,
    Scalar, Span, Statement, Type, TypeInner, UniqueArena, VectorSize,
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

    /// A scalar or a vector of floats or of i32.
    pub fn numeric(&mut self, value: &Numeric) -> Option<Value> {
        let mut components = Vec::new();
        for item in &value.items {
            components.push(self.add(Expression::Literal(match value.scalar {
                Scalar::F32 => Literal::F32(item.float() as f32),
                Scalar::F16 => Literal::F16(half::f16::from_f64(item.float())),
                Scalar::F64 => Literal::F64(item.float()),
                Scalar::I32 => Literal::I32(item.int() as i32),
                _ => return None,
            })));
        }
        let size = match components[..] {
            [only] => return Some(only),
            [_, _] => VectorSize::Bi,
            [_, _, _] => VectorSize::Tri,
            _ => VectorSize::Quad,
        };
        let ty = self.ty(TypeInner::Vector { size, scalar: value.scalar });
        Some(self.add(Expression::Compose { ty, components }))
    }

    pub fn binary(&mut self, left: Value, op: BinaryOperator, right: Value) -> Value {
        self.add(Expression::Binary { op, left, right })
    }

    pub fn math(&mut self, fun: MathFunction, arguments: &[Value]) -> Value {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|position| arguments.get(position).copied());
        self.add(Expression::Math { fun, arg: arguments[0], arg1, arg2, arg3 })
    }
}
