//! Results that WGSL defines and naga leaves to the target.

use super::builder::{Builder, Value};
use super::rewrite::{each_function, rewrite, Pass, Site};
use crate::failure::Result;
use crate::text::Source;
use naga::{
    BinaryOperator as Op, Expression, ImageClass, Literal, MathFunction, Module, Scalar,
    ScalarKind, Type, TypeInner,
};

pub fn define_edge_cases(module: &mut Module, source: &Source) -> Result<()> {
    each_function(module, |module, function| rewrite(module, function, source, &mut EdgeCases))?;
    read_depth_as_colour(module);
    Ok(())
}

struct EdgeCases;

impl Pass for EdgeCases {
    fn expression(&mut self, code: &mut Builder, site: &Site) -> Option<Value> {
        replace(code, site)
    }
}

fn is_integer(scalar: Scalar) -> bool {
    matches!(scalar.kind, ScalarKind::Sint | ScalarKind::Uint)
}

fn replace(code: &mut Builder, site: &Site) -> Option<Value> {
    let first = *site.types.first()?;
    match *site.expression {
        // The amount counts modulo the width.
        Expression::Binary { op: op @ (Op::ShiftLeft | Op::ShiftRight), left, right } => {
            let amount = site.types[1];
            let mask = Literal::new(first.scalar_width()? * 8 - 1, amount.scalar()?)?;
            let mask = code.splat(mask, amount);
            let right = code.binary(right, Op::And, mask);
            Some(code.binary(left, op, right))
        }
        // naga would extend by the target's sign, where WGSL keeps the value.
        Expression::As { expr, target } if is_integer(target) => {
            let source = first.scalar().filter(|source| {
                is_integer(*source) && source.kind != target.kind && source.width < target.width
            })?;
            let expr =
                code.add(Expression::As { expr, target: Scalar { kind: source.kind, ..target } });
            Some(code.add(Expression::As { expr, target }))
        }
        // Mesa's software driver gets this wrong for f64.
        Expression::Math { fun: MathFunction::Round, arg, .. }
            if first.scalar() == Some(Scalar::F64) =>
        {
            Some(round_to_even(code, arg, first))
        }
        Expression::ImageLoad { .. } | Expression::ImageSample { gather: None, .. }
            if matches!(first, TypeInner::Image { class: ImageClass::Depth { .. }, .. }) =>
        {
            let mut read = site.expression.clone();
            if let Expression::ImageSample { level: naga::SampleLevel::Exact(level), .. } =
                &mut read
            {
                *level = code.add(Expression::As { expr: *level, target: Scalar::F32 });
            }
            let base = code.add(read);
            Some(code.add(Expression::AccessIndex { base, index: 0 }))
        }
        _ => None,
    }
}

fn round_to_even(code: &mut Builder, x: Value, shape: &TypeInner) -> Value {
    let half = code.splat(Literal::F64(0.5), shape);
    let [reject, accept] =
        [MathFunction::Floor, MathFunction::Ceil].map(|fun| code.math(fun, &[x]));
    let rest = code.binary(x, Op::Subtract, reject);
    let halved = code.binary(reject, Op::Multiply, half);
    let whole = code.math(MathFunction::Floor, &[halved]);
    let odd = code.binary(halved, Op::NotEqual, whole);
    let [above, tie] = [Op::Greater, Op::Equal].map(|op| code.binary(rest, op, half));
    let odd_tie = code.binary(tie, Op::And, odd);
    let condition = code.binary(above, Op::InclusiveOr, odd_tie);
    code.add(Expression::Select { condition, accept, reject })
}

/// kernlet has no depth formats, so a depth texture is the first channel of a float texture.
fn read_depth_as_colour(module: &mut Module) {
    let types: Vec<_> =
        module.types.iter().map(|(handle, ty)| (handle, ty.inner.clone())).collect();
    for (handle, inner) in types {
        if let TypeInner::Image { dim, arrayed, class: ImageClass::Depth { multi } } = inner {
            let class = ImageClass::Sampled { kind: ScalarKind::Float, multi };
            // The name keeps it distinct from a type that is there already.
            let name = Some(format!("depth{}", handle.index()));
            module
                .types
                .replace(handle, Type { name, inner: TypeInner::Image { dim, arrayed, class } });
        }
    }
}
