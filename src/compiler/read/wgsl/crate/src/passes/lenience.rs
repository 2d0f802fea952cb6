//! Single expressions and statements that WGSL allows, and that naga refuses or writes wrongly.

use super::builder::{Builder, Value};
use super::operands;
use super::rewrite::{each_function, rewrite, types_of, Pass, Site};
use crate::constants::Numeric;
use crate::failure::Result;
use crate::text::Source;
use naga::{
    AddressSpace, ArraySize, BinaryOperator as Op, Block, Expression, Function, Handle, Literal,
    Module, Scalar, Statement, SwizzleComponent, Type, TypeInner,
};
use std::collections::{HashMap, HashSet};

pub fn mend(module: &mut Module, source: &Source) -> Result<()> {
    each_function(module, |module, function| {
        order_cooperative_stores(&mut function.body);
        let mut pass = Lenience {
            hidden: values_to_hide(function),
            swizzle_stores: swizzle_stores(function, source),
            splits: splits(module, function, source)?,
            sizes_were_open: source.has_choices,
        };
        rewrite(module, function, source, &mut pass)
    })
}

/// For each call, the type and the members of its result.
type Splits = HashMap<Value, (Handle<Type>, [Numeric; 2])>;

struct Lenience {
    /// These three hold expressions of the old function.
    hidden: HashSet<Value>,
    swizzle_stores: HashSet<Value>,
    splits: Splits,
    /// Whether the lengths of workgroup arrays may have come from overrides.
    sizes_were_open: bool,
}

impl Pass for Lenience {
    fn expression(&mut self, code: &mut Builder, site: &Site) -> Option<Value> {
        if self.swizzle_stores.contains(&site.old) {
            return store_to_swizzle(code, site.expression);
        }
        if let Some((ty, parts)) = self.splits.get(&site.old) {
            let components = parts.iter().map(|part| code.numeric(part)).collect::<Option<_>>()?;
            return Some(code.add(Expression::Compose { ty: *ty, components }));
        }
        let mut expression = site.expression.clone();
        match &mut expression {
            Expression::Binary { right: operand, .. }
            | Expression::Access { index: operand, .. }
                if self.hidden.contains(&site.old) =>
            {
                *operand = hide(code, *operand, site.types[1].vector_size_and_scalar()?.1);
            }
            &mut Expression::AccessIndex { base, index } if self.sizes_were_open => {
                let &TypeInner::Pointer { base: array, space: AddressSpace::WorkGroup } =
                    site.types[0]
                else {
                    return None;
                };
                let TypeInner::Array { size: ArraySize::Constant(length), .. } =
                    code.types[array].inner
                else {
                    return None;
                };
                let index = Some(Literal::U32(index)).filter(|_| index >= length.get())?;
                let index = code.add(Expression::Literal(index));
                expression = Expression::Access { base, index: hide(code, index, Scalar::U32) };
            }
            // naga writes a constant vector with a part like these as if that were one number.
            Expression::Compose { ty, components }
                if matches!(code.types[*ty].inner, TypeInner::Vector { .. }) =>
            {
                for (component, ty) in components.iter_mut().zip(site.types) {
                    *component = spelt_out(code, site, *component, ty).unwrap_or(*component);
                }
            }
            _ => return None,
        }
        Some(code.add(expression))
    }

    /// A lane may be an i32, as a plain number is.
    fn statement(&mut self, code: &mut Builder, statement: &mut Statement, types: &[&TypeInner]) {
        if let (Statement::SubgroupGather { .. }, [_, _, TypeInner::Scalar(Scalar::I32)]) =
            (&statement, types)
        {
            let lane = operands::of_statement(statement).remove(2);
            *lane = code.add(match code.expressions[*lane] {
                Expression::Literal(Literal::I32(lane)) => {
                    Expression::Literal(Literal::U32(lane as u32))
                }
                _ => Expression::As { expr: *lane, target: Scalar::U32 },
            });
        }
    }
}

/// The divisions, shifts and accesses whose second operand naga would check as a constant, though
/// it is none: a `let`, or a vector with only some constant parts.
fn values_to_hide(function: &Function) -> HashSet<Value> {
    let mut is_constant = Vec::new();
    let mut result = HashSet::new();
    let looks_constant = |value: Value| {
        use Expression::{Compose, Constant, Literal, Splat, ZeroValue};
        matches!(
            function.expressions[value],
            Literal(_) | ZeroValue(_) | Constant(_) | Compose { .. } | Splat { .. }
        )
    };
    for (handle, expression) in function.expressions.iter() {
        let parts_are_constant = match *expression {
            Expression::Compose { ref components, .. } => {
                components.iter().all(|part| is_constant[part.index()])
            }
            Expression::Splat { value, .. } => is_constant[value.index()],
            Expression::Access { index: operand, .. }
            | Expression::Binary {
                op: Op::Divide | Op::Modulo | Op::ShiftLeft | Op::ShiftRight,
                right: operand,
                ..
            } => {
                if looks_constant(operand) && !is_constant[operand.index()] {
                    result.insert(handle);
                }
                false
            }
            _ => looks_constant(handle),
        };
        is_constant.push(parts_are_constant && !function.named_expressions.contains_key(&handle));
    }
    result
}

/// A conversion to its own type, which leaves no instruction.
fn hide(code: &mut Builder, expr: Value, target: Scalar) -> Value {
    code.add(Expression::As { expr, target })
}

fn spelt_out(code: &mut Builder, site: &Site, value: Value, ty: &TypeInner) -> Option<Value> {
    let &TypeInner::Vector { scalar, .. } = ty else { return None };
    match code.expressions[value] {
        Expression::ZeroValue(_) => Some(code.splat(Literal::zero(scalar)?, ty)),
        Expression::Constant(constant) => {
            Some(code.constant(site.module.expressions, site.module.constants[constant].init))
        }
        _ => None,
    }
}

/// The expressions that `text::reader` left in place of assignments to swizzles.
fn swizzle_stores(function: &Function, source: &Source) -> HashSet<Value> {
    let is_store = |value: &Value| {
        let start = source.offset(function.expressions.get_span(*value));
        source.swizzle_stores.binary_search_by_key(&start, |start| Some(*start)).is_ok()
    };
    let discarded = function.named_expressions.iter().filter(|(_, name)| *name == "phony");
    discarded.map(|(value, _)| *value).filter(is_store).collect()
}

/// The calls that `text::reader` left in place of constant results of `modf` and `frexp`.
fn splits(module: &Module, function: &Function, source: &Source) -> Result<Splits> {
    if source.splits.is_empty() {
        return Ok(HashMap::new());
    }
    let types = types_of(module, function, source)?;
    let calls =
        function.expressions.iter().filter(|(_, each)| matches!(each, Expression::Math { .. }));
    let found = calls.filter_map(|(call, _)| {
        let parts = source.splits.get(&source.range(function.expressions.get_span(call))?)?;
        Some((call, (types[call].handle()?, parts.clone())))
    });
    Ok(found.collect())
}

fn store_to_swizzle(code: &mut Builder, expression: &Expression) -> Option<Value> {
    let (Expression::Select { reject: mut target, .. }
    | Expression::Binary { left: mut target, .. }) = *expression
    else {
        return None;
    };
    let mut lanes: Option<Vec<SwizzleComponent>> = None;
    while let Expression::Swizzle { size, vector, pattern } = code.expressions[target] {
        let through =
            |lanes: Vec<_>| lanes.into_iter().map(|lane| pattern[lane as usize]).collect();
        lanes = Some(lanes.map_or(pattern[..size as usize].into(), through));
        target = vector;
    }
    let base = code.add(expression.clone());
    // If the target is no variable, the validator refuses the store.
    let vector =
        if let Expression::Load { pointer } = code.expressions[target] { pointer } else { target };
    for (index, lane) in (0..).zip(lanes?) {
        let pointer = code.add(Expression::AccessIndex { base: vector, index: lane as u32 });
        let value = code.add(Expression::AccessIndex { base, index });
        code.push(Statement::Store { pointer, value });
    }
    Some(base)
}

/// naga evaluates the last operands of a `coopStore` after it.
fn order_cooperative_stores(block: &mut Block) {
    for index in 0..block.len() {
        operands::blocks(&mut block[index]).into_iter().for_each(order_cooperative_stores);
        if let [Statement::CooperativeStore { target, data }, Statement::Emit(range), ..] =
            &block[index..]
        {
            if range.clone().any(|value| [*target, data.pointer, data.stride].contains(&value)) {
                block.swap(index, index + 1);
            }
        }
    }
}
