//! f64, which MSL lacks. naga sees each one as a u64, and each operation on it as an intrinsic.

use super::intrinsics::{spelling, with_scalar, Intrinsics};
use crate::old::failure::{Failure, Result};
use crate::old::passes::builder::{Builder, Value};
use crate::old::passes::functions_mut;
use crate::old::passes::rewrite::Site;
use naga::common::wgsl::TryToWgsl;
use naga::valid::ModuleInfo;
use naga::{
    BinaryOperator as Op, Expression, Literal, MathFunction as Math, Module, RelationalFunction,
    Scalar, Statement, Type, TypeInner,
};

fn is_double(ty: &TypeInner) -> bool {
    ty.scalar() == Some(Scalar::F64)
}

pub fn as_bits(ty: &TypeInner) -> TypeInner {
    if is_double(ty) {
        with_scalar(ty, Scalar::U64)
    } else {
        ty.clone()
    }
}

/// The value of an intrinsic's argument.
pub fn operand(position: usize, ty: &TypeInner) -> String {
    let name = format!("${position}");
    if is_double(ty) {
        format!("as_type<{}>({name})", spelling(ty))
    } else {
        name
    }
}

/// What an intrinsic returns for `value`.
pub fn result(value: String, ty: &TypeInner) -> String {
    if !is_double(ty) {
        return value;
    }
    format!("as_type<{}>({}({value}))", spelling(&as_bits(ty)), spelling(ty))
}

/// Refuses the two uses of f64 that integers cannot stand in for.
pub fn check(module: &Module, info: &ModuleInfo) -> Result<()> {
    for (handle, ty) in module.types.iter() {
        if matches!(ty.inner, TypeInner::Matrix { scalar: Scalar::F64, .. }) {
            let failure = Failure::new("matrices of f64 are offered only on Vulkan");
            return Err(failure.at(module.types.get_span(handle)));
        }
    }
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entry = (&module.entry_points[0].function, info.get_entry_point(0));
    for (function, info) in functions.chain([entry]) {
        if naga::proc::any_statement(&function.body, &mut |statement| {
            matches!(*statement, Statement::SubgroupCollectiveOperation { argument, .. }
                if is_double(info[argument].ty.inner_with(&module.types)))
        }) {
            return Err(Failure::new("subgroup arithmetic on f64 is offered only on Vulkan"));
        }
    }
    Ok(())
}

pub fn replace(
    intrinsics: &mut Intrinsics,
    code: &mut Builder,
    site: &mut Site,
) -> Result<Option<Value>> {
    let ty = site.result.clone();
    if !is_double(&ty) && !site.operands.iter().any(|(_, ty)| is_double(ty)) {
        return Ok(None);
    }
    let x: Vec<_> = site.operands.iter().enumerate().map(|(at, (_, ty))| operand(at, ty)).collect();
    let body = match *site.expression {
        Expression::Unary { .. } => format!("-{}", x[0]),
        Expression::Binary { op: Op::Modulo, .. } => {
            format!("{0} - {1} * metal::trunc({0} / {1})", x[0], x[1])
        }
        Expression::Binary { op, .. } => {
            format!("{} {} {}", x[0], naga::back::binary_operation_str(op), x[1])
        }
        Expression::As { .. } => format!("{}({})", spelling(&ty), x[0]),
        Expression::Relational { fun: RelationalFunction::IsNan, .. } => {
            format!("{0} != {0}", x[0])
        }
        Expression::Relational { .. } => format!("metal::isinf({})", x[0]),
        Expression::Math { fun, .. } => math(fun, &x, &site.operands[0].1)?,
        _ => return Ok(None),
    };
    Ok(Some(intrinsics.call(code, site, &result(body, &ty), &ty)))
}

/// The functions that Vulkan has for f64, in terms of the few that the library has for double.
fn math(fun: Math, x: &[String], ty: &TypeInner) -> Result<String> {
    let lanes = if let TypeInner::Vector { size, .. } = *ty { size as usize } else { 0 };
    let dot = |a: &str, b: &str| {
        let products = (0..lanes).map(|lane| format!("({a})[{lane}] * ({b})[{lane}]"));
        if lanes == 0 {
            format!("({a}) * ({b})")
        } else {
            products.collect::<Vec<_>>().join(" + ")
        }
    };
    let length = |a: &str| format!("metal::sqrt({})", dot(a, a));
    let (a, b, c) = (&x[0], x.get(1).unwrap_or(&x[0]), x.last().unwrap_or(&x[0]));
    let t = spelling(ty);
    let unit = |value: &str| format!("metal::clamp({value}, {t}(0), {t}(1))");
    let name = fun.try_to_wgsl().unwrap_or_default();
    Ok(match fun {
        Math::Abs
        | Math::Min
        | Math::Max
        | Math::Clamp
        | Math::Ceil
        | Math::Floor
        | Math::Trunc
        | Math::Sqrt
        | Math::Fma
        | Math::Ldexp => format!("metal::{name}({})", x.join(", ")),
        Math::Fract => format!("{a} - metal::floor({a})"),
        Math::InverseSqrt => format!("{t}(1) / metal::sqrt({a})"),
        Math::Saturate => unit(a),
        Math::Sign => format!("{t}({a} > {t}(0)) - {t}({a} < {t}(0))"),
        Math::Step => format!("{t}({a} <= {b})"),
        Math::Mix => format!("{a} * ({t}(1) - {c}) + {b} * {c}"),
        Math::SmoothStep => {
            let s = unit(&format!("({c} - {a}) / ({b} - {a})"));
            format!("{s} * {s} * ({t}(3) - {t}(2) * {s})")
        }
        Math::Dot => dot(a, b),
        Math::Length => length(a),
        Math::Distance => length(&format!("{a} - {b}")),
        Math::Normalize => format!("{a} / {}", length(a)),
        Math::Reflect => format!("{a} - double(2) * ({}) * {b}", dot(b, a)),
        Math::FaceForward => format!("{} < 0 ? {a} : -{a}", dot(b, c)),
        Math::Refract => {
            let cosine = format!("({})", dot(b, a));
            let k = format!("(1 - {c} * {c} * (1 - {cosine} * {cosine}))");
            format!("{k} < 0 ? {t}(0) : {c} * {a} - ({c} * {cosine} + metal::sqrt({k})) * {b}")
        }
        Math::Cross => format!("{a}.yzx * {b}.zxy - {a}.zxy * {b}.yzx"),
        _ => return Err(Failure::new(format!("{name} is not offered for f64. Convert to f32."))),
    })
}

/// Turns the types and literals that are left into integers.
pub fn store_as_bits(module: &mut Module) {
    let doubles = module.types.iter().filter(|(_, ty)| is_double(&ty.inner));
    let doubles: Vec<_> = doubles.map(|(handle, ty)| (handle, as_bits(&ty.inner))).collect();
    for (handle, inner) in doubles {
        module.types.replace(handle, Type { name: Some(format!("bits{}", handle.index())), inner });
    }
    let convert = |(_, expression): (_, &mut Expression)| {
        if let Expression::Literal(Literal::F64(value)) = *expression {
            *expression = Expression::Literal(Literal::U64(value.to_bits()));
        }
    };
    module.global_expressions.iter_mut().for_each(convert);
    functions_mut(module).for_each(|function| function.expressions.iter_mut().for_each(convert));
}
