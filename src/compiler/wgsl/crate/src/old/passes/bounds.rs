//! Bounds checks: a read outside an array, a vector or a matrix gives zero, and a write there is
//! dropped. naga's own checks cover neither atomics in SPIR-V nor pointers passed to functions.

use super::analyze;
use super::builder::{Builder, Value};
use super::rewrite::{rewrite, Pass, Site};
use crate::old::failure::{Failure, Result};
use naga::proc::{IndexableLength, TypeResolution};
use naga::{
    AddressSpace, Arena, ArraySize, BinaryOperator as Op, Expression, Function, GlobalVariable,
    Handle, Literal, MathFunction, Module, Override, Range, Scalar, Span, Statement, Type,
    TypeInner,
};
use std::collections::HashMap;

pub fn check_bounds(module: &mut Module) -> Result<()> {
    let info = analyze(module)?;
    let mut lengths = HashMap::new();
    for (_, ty) in module.types.iter() {
        if let TypeInner::Array { size: size @ ArraySize::Pending(constant), .. } = ty.inner {
            if let IndexableLength::Known(length) =
                size.resolve(module.to_ctx()).map_err(Failure::from_error)?
            {
                lengths.insert(constant, length);
            }
        }
    }
    let globals = module.global_variables.take();
    let mut checks = Checks { lengths, globals, parts: HashMap::new(), results: HashMap::new() };
    rewrite(module, &info, &mut checks)?;
    module.global_variables = checks.globals;
    Ok(())
}

/// A pointer to a part of a variable.
#[derive(Clone)]
struct Part {
    /// Whether every index on the way is in range; nothing if that is certain.
    inside: Option<Value>,
    space: AddressSpace,
    target: TypeResolution,
}

/// A statement's result, which passes through a variable so that the statement can be skipped.
struct Outcome {
    ty: Handle<Type>,
    variable: Value,
    of_statement: Value,
}

struct Checks {
    /// Of the arrays whose length is a constant that the host sets.
    lengths: HashMap<Handle<Override>, u32>,
    globals: Arena<GlobalVariable>,
    parts: HashMap<Value, Part>,
    results: HashMap<Value, Outcome>,
}

impl Pass for Checks {
    fn end_function(&mut self, _: Handle<Function>, _: &Function) {
        self.parts.clear();
        self.results.clear();
    }

    fn expression(&mut self, code: &mut Builder, site: &mut Site) -> Result<Option<Value>> {
        Ok(match *site.expression {
            Expression::Access { .. } | Expression::AccessIndex { .. } => {
                Some(self.access(code, site))
            }
            Expression::Load { pointer } => self.inside(pointer).map(|inside| {
                let ty = code.handle_of(site.resolution);
                or_zero(code, inside, ty, Expression::Load { pointer })
            }),
            Expression::AtomicResult { ty, .. } | Expression::WorkGroupUniformLoadResult { ty } => {
                let of_statement = code.expressions.append(site.expression.clone(), code.span);
                let variable = code.variable(ty);
                let value =
                    code.expressions.append(Expression::Load { pointer: variable }, code.span);
                self.results.insert(value, Outcome { ty, variable, of_statement });
                Some(value)
            }
            _ => None,
        })
    }

    fn statement(&mut self, code: &mut Builder, mut statement: Statement) {
        let (pointer, result) = match &mut statement {
            Statement::Store { pointer, .. } => (*pointer, None),
            Statement::Atomic { pointer, result, .. } => (*pointer, result.as_mut()),
            Statement::WorkGroupUniformLoad { pointer, result } => (*pointer, Some(result)),
            Statement::Call { .. } => return self.call(code, statement),
            _ => return code.push(statement),
        };
        let Some(result) = result else {
            return self.if_inside(code, pointer, |code| code.push(statement));
        };
        let Outcome { ty, variable, of_statement } = self.results[result];
        let value = std::mem::replace(result, of_statement);
        code.clear(variable, ty);
        self.if_inside(code, pointer, |code| {
            code.push(statement);
            code.store(variable, of_statement);
        });
        code.push(Statement::Emit(Range::new_from_bounds(value, value)));
    }
}

impl Checks {
    fn inside(&self, pointer: Value) -> Option<Value> {
        self.parts.get(&pointer)?.inside
    }

    fn if_inside(&self, code: &mut Builder, pointer: Value, fill: impl FnOnce(&mut Builder)) {
        match self.inside(pointer) {
            Some(inside) => code.when(inside, fill),
            None => fill(code),
        }
    }

    /// Nothing for a struct.
    fn length_of(&self, code: &Builder, ty: &TypeInner) -> Option<IndexableLength> {
        Some(match *ty {
            TypeInner::Pointer { base, .. } => {
                return self.length_of(code, &code.types[base].inner)
            }
            TypeInner::Vector { size, .. }
            | TypeInner::ValuePointer { size: Some(size), .. }
            | TypeInner::Matrix { columns: size, .. } => IndexableLength::Known(size as u32),
            TypeInner::Array { size, .. } => match size {
                ArraySize::Constant(length) => IndexableLength::Known(length.get()),
                ArraySize::Pending(constant) => IndexableLength::Known(self.lengths[&constant]),
                ArraySize::Dynamic => IndexableLength::Dynamic,
            },
            _ => return None,
        })
    }

    fn access(&mut self, code: &mut Builder, site: &Site) -> Value {
        let (base, base_type) = site.operands[0].clone();
        let length = self.length_of(code, &base_type);
        let mut access = site.expression.clone();
        let index = match &mut access {
            Expression::Access { index, .. } => {
                *index = as_u32(code, *index, &site.operands[1].1);
                Some(*index)
            }
            Expression::AccessIndex { index, .. }
                if matches!(length, Some(IndexableLength::Dynamic)) =>
            {
                Some(code.uint(*index))
            }
            _ => None,
        };
        let in_range = index.zip(length).and_then(|(index, length)| {
            let end = match (length, &code.expressions[index]) {
                (IndexableLength::Known(end), &Expression::Literal(Literal::U32(at)))
                    if at < end =>
                {
                    return None
                }
                (IndexableLength::Known(end), _) => code.uint(end),
                (IndexableLength::Dynamic, _) => code.add(Expression::ArrayLength(base)),
            };
            Some(code.binary(index, Op::Less, end))
        });
        let Some((space, target)) =
            site.result.pointer_space().zip(site.result.pointer_base_type())
        else {
            let ty = code.handle_of(site.resolution);
            return match in_range {
                Some(in_range) => or_zero(code, in_range, ty, access),
                None => code.add(access),
            };
        };
        let inside = match (self.inside(base), in_range) {
            (Some(outer), Some(inner)) => Some(code.binary(outer, Op::LogicalAnd, inner)),
            (outer, inner) => outer.or(inner),
        };
        let pointer = code.add(access);
        self.parts.insert(pointer, Part { inside, space, target });
        pointer
    }

    /// A function gets a copy of a part of a thread's own variable, which is written back
    /// afterwards. WGSL forbids the aliasing that would show this, and SPIR-V a pointer to a part.
    fn call(&mut self, code: &mut Builder, mut statement: Statement) {
        let Statement::Call { arguments, .. } = &mut statement else { return };
        let mut copies = Vec::new();
        for argument in arguments {
            let Some(Part { space, target, .. }) = self.parts.get(argument).cloned() else {
                continue;
            };
            let ty = code.handle_of(&target);
            let copy = match space {
                AddressSpace::Function => code.variable(ty),
                AddressSpace::Private => {
                    let memory_decorations = naga::MemoryDecorations::empty();
                    let variable = GlobalVariable {
                        name: None,
                        space,
                        binding: None,
                        ty,
                        init: None,
                        memory_decorations,
                    };
                    code.add(Expression::GlobalVariable(
                        self.globals.append(variable, Span::UNDEFINED),
                    ))
                }
                _ => continue,
            };
            let part = std::mem::replace(argument, copy);
            code.clear(copy, ty);
            self.if_inside(code, part, |code| code.copy(copy, part));
            copies.push((part, copy));
        }
        code.push(statement);
        for (part, copy) in copies {
            self.if_inside(code, part, |code| code.copy(part, copy));
        }
    }
}

/// The value of `read`, which is evaluated only if `condition` holds.
fn or_zero(code: &mut Builder, condition: Value, ty: Handle<Type>, read: Expression) -> Value {
    let variable = code.variable(ty);
    code.clear(variable, ty);
    code.when(condition, |code| {
        let value = code.add(read);
        code.store(variable, value);
    });
    code.load(variable)
}

/// A negative or huge index becomes one that is out of range.
fn as_u32(code: &mut Builder, mut index: Value, ty: &TypeInner) -> Value {
    if ty.scalar() == Some(Scalar::U32) {
        return index;
    }
    if let Expression::Literal(Literal::I32(known)) = code.expressions[index] {
        return code.uint(known as u32);
    }
    if ty.scalar_width() == Some(8) {
        let wide = code.add(Expression::As { expr: index, target: Scalar::U64 });
        let highest = code.add(Expression::Literal(Literal::U64(u32::MAX.into())));
        index = code.math(MathFunction::Min, &[wide, highest]);
    }
    code.add(Expression::As { expr: index, target: Scalar::U32 })
}
