//! Operations that naga's MSL lacks or gets wrong. Each becomes a call of an empty function, whose
//! body is filled in once naga has written the text.

use super::{doubles, unexpected};
use crate::old::failure::Result;
use crate::old::passes::builder::{Builder, Value};
use crate::old::passes::rewrite::{rewrite, Pass, Site};
use crate::old::passes::{analyze, functions_mut, operands};
use naga::{
    Arena, BinaryOperator as Op, Block, Expression, Function, FunctionArgument, FunctionResult,
    Handle, MathFunction as Math, Module, PredeclaredType, Scalar, ScalarKind, Span, Statement,
    Type, TypeInner,
};
use std::collections::HashMap;

/// Every intrinsic's name starts with this, and ends in its number and an `x`.
const PREFIX: &str = "intrinsic";

#[derive(Default)]
pub struct Intrinsics {
    /// An MSL expression for each, in which `$0` is the first argument.
    bodies: Vec<String>,
    known: HashMap<(String, Vec<Handle<Type>>), Handle<Function>>,
    /// The structs that built-in functions return.
    results: naga::FastIndexMap<PredeclaredType, Handle<Type>>,
}

impl Pass for Intrinsics {
    fn expression(&mut self, code: &mut Builder, site: &mut Site) -> Result<Option<Value>> {
        match replace(self, code, site) {
            Some(value) => Ok(Some(value)),
            None => doubles::replace(self, code, site),
        }
    }
}

impl Intrinsics {
    /// Evaluates `body` on the operands of `site`.
    pub fn call(
        &mut self,
        code: &mut Builder,
        site: &mut Site,
        body: &str,
        result: &TypeInner,
    ) -> Value {
        let mut types: Vec<_> = site
            .operands
            .iter()
            .map(|(_, ty)| ty)
            .chain([result])
            .map(|ty| code.ty(doubles::as_bits(ty)))
            .collect();
        let function = *self.known.entry((body.into(), types.clone())).or_insert_with(|| {
            let result = types.pop();
            self.bodies.push(body.into());
            site.functions.append(stub(self.bodies.len() - 1, &types, result), Span::UNDEFINED)
        });
        let value = code.expressions.append(Expression::CallResult(function), code.span);
        let arguments = site.operands.iter().map(|(operand, _)| *operand).collect();
        code.push(Statement::Call { function, arguments, result: Some(value) });
        value
    }

    pub fn fill_in(&self, mut text: &str) -> Result<String> {
        let mut result = String::new();
        for (number, body) in self.bodies.iter().enumerate() {
            // A function's definition comes before its calls.
            let name = format!(" {PREFIX}{number}x(");
            let parts = text.split_once(&name).and_then(|(before, rest)| {
                let (parameters, rest) = rest.split_once(") {\n")?;
                Some((before, parameters, &rest[rest.find("\n}\n")? + 1..]))
            });
            let (before, parameters, rest) = parts.ok_or_else(|| unexpected("a function"))?;
            let names = parameters.split(',').filter_map(|each| each.split_whitespace().last());
            let body = names
                .enumerate()
                .fold(body.clone(), |body, (at, name)| body.replace(&format!("${at}"), name));
            result += &format!("{before}{name}{parameters}) {{\n    return {body};\n");
            text = rest;
        }
        Ok(result + text)
    }
}

fn stub(number: usize, parameters: &[Handle<Type>], result: Option<Handle<Type>>) -> Function {
    let mut expressions = Arena::new();
    let value = result.map(|ty| expressions.append(Expression::ZeroValue(ty), Span::UNDEFINED));
    let parameter = |&ty| FunctionArgument { name: None, ty, binding: None };
    Function {
        name: Some(format!("{PREFIX}{number}x")),
        arguments: parameters.iter().map(parameter).collect(),
        result: result.map(|ty| FunctionResult { ty, binding: None }),
        expressions,
        body: Block::from_vec(vec![Statement::Return { value }]),
        ..Default::default()
    }
}

/// A scalar or vector type in MSL.
pub fn spelling(ty: &TypeInner) -> String {
    let name = match ty.scalar().map(|scalar| (scalar.kind, scalar.width)) {
        Some((ScalarKind::Float, 2)) => "half",
        Some((ScalarKind::Float, 4)) => "float",
        Some((ScalarKind::Float, _)) => "double",
        Some((ScalarKind::Sint, 2)) => "short",
        Some((ScalarKind::Sint, 4)) => "int",
        Some((ScalarKind::Sint, _)) => "long",
        Some((ScalarKind::Uint, 2)) => "ushort",
        Some((ScalarKind::Uint, 4)) => "uint",
        Some((ScalarKind::Uint, _)) => "ulong",
        _ => "bool",
    };
    match *ty {
        TypeInner::Vector { size, .. } => format!("metal::vec<{name}, {}>", size as u8),
        _ => name.into(),
    }
}

/// A scalar or vector type with another scalar.
pub fn with_scalar(ty: &TypeInner, scalar: Scalar) -> TypeInner {
    match *ty {
        TypeInner::Vector { size, .. } => TypeInner::Vector { size, scalar },
        _ => TypeInner::Scalar(scalar),
    }
}

pub fn lower(module: &mut Module) -> Result<Intrinsics> {
    let mut intrinsics = Intrinsics::default();
    // No other function may have an intrinsic's name.
    functions_mut(module).for_each(|function| function.name = None);
    lower_fences(module, &mut intrinsics);
    let info = analyze(module)?;
    doubles::check(module, &info)?;
    intrinsics.results = module.special_types.predeclared_types.clone();
    rewrite(module, &info, &mut intrinsics)?;
    // With their types gone from here, naga leaves out its modf and frexp, which are for float.
    let predeclared = &mut module.special_types.predeclared_types;
    predeclared.retain(|key, _| matches!(key, PredeclaredType::AtomicCompareExchangeWeakResult(_)));
    doubles::store_as_bits(module);
    Ok(intrinsics)
}

fn replace(intrinsics: &mut Intrinsics, code: &mut Builder, site: &mut Site) -> Option<Value> {
    let (first, ty) = site.operands.first()?.clone();
    let (scalar, result) = (ty.scalar()?, site.result.clone());
    let size = if let TypeInner::Vector { size, .. } = ty { Some(size) } else { None };
    let x = doubles::operand(0, &ty);
    let mut part = |site: &mut Site, body: String, part: &TypeInner| {
        intrinsics.call(code, site, &doubles::result(body, part), part)
    };
    let (ty, components) = match *site.expression {
        Expression::Math { fun: Math::Modf, .. } => {
            let fraction = part(site, format!("{x} - metal::trunc({x})"), &ty);
            let whole = part(site, format!("metal::trunc({x})"), &ty);
            (
                *intrinsics.results.get(&PredeclaredType::ModfResult { size, scalar })?,
                vec![fraction, whole],
            )
        }
        Expression::Math { fun: Math::Frexp, .. } => {
            let exponent = with_scalar(&ty, Scalar::I32);
            let split = format!("{} e; auto f = metal::frexp({x}, e);", spelling(&exponent));
            let fraction = part(site, format!("[&] {{ {split} return f; }}()"), &ty);
            let exponent = part(site, format!("[&] {{ {split} return e; }}()"), &exponent);
            (
                *intrinsics.results.get(&PredeclaredType::FrexpResult { size, scalar })?,
                vec![fraction, exponent],
            )
        }
        Expression::Math { fun: Math::Inverse, .. } => {
            let TypeInner::Matrix { rows, .. } = ty else { return None };
            let body = include_str!("inverse.metal").replace("$N", &(rows as u8).to_string());
            return Some(part(site, body, &result));
        }
        Expression::Math { fun: Math::Outer, arg1: Some(base), .. } => {
            let TypeInner::Matrix { columns, .. } = result else { return None };
            let columns = (0..columns as u32).map(|index| {
                let factor = code.add(Expression::AccessIndex { base, index });
                code.binary(first, Op::Multiply, factor)
            });
            let columns = columns.collect();
            (code.ty(result), columns)
        }
        Expression::As { target, .. }
            if scalar.kind == ScalarKind::Float
                && matches!(target.kind, ScalarKind::Sint | ScalarKind::Uint)
                && (scalar.width == 8 || target.width == 2) =>
        {
            return Some(part(site, saturating_conversion(&x, &result, target), &result));
        }
        _ => return None,
    };
    Some(code.add(Expression::Compose { ty, components }))
}

fn saturating_conversion(x: &str, result: &TypeInner, target: Scalar) -> String {
    let signed = target.kind == ScalarKind::Sint;
    let bits = u32::from(target.width) * 8 - u32::from(signed);
    // The largest that a double holds exactly.
    let high = (1u128 << bits) - (1 << bits.saturating_sub(f64::MANTISSA_DIGITS));
    let low = if signed { format!("-double({}uL)", 1u64 << bits) } else { "double(0)".into() };
    let wide = spelling(&with_scalar(result, Scalar::F64));
    let clamped = format!("metal::clamp({wide}({x}), {wide}({low}), {wide}(double({high}uL)))");
    format!("{}({clamped})", spelling(result))
}

/// naga would make a barrier of a fence, and only some of the threads may reach a fence.
fn lower_fences(module: &mut Module, intrinsics: &mut Intrinsics) {
    let is_fence = |statement: &Statement| matches!(statement, Statement::MemoryBarrier(_));
    if !functions_mut(module)
        .any(|function| naga::proc::any_statement(&function.body, &mut |each| is_fence(each)))
    {
        return;
    }
    intrinsics.bodies.push(
        "metal::atomic_thread_fence(metal::mem_flags::mem_device, metal::memory_order_seq_cst)"
            .into(),
    );
    // A function must come before its callers, so all the others move up by one.
    let mut others = module.functions.take();
    let fence = module.functions.append(stub(0, &[], None), Span::UNDEFINED);
    let moved: Vec<_> =
        others.drain().map(|(_, each, span)| module.functions.append(each, span)).collect();
    for function in functions_mut(module) {
        for (_, expression) in function.expressions.iter_mut() {
            if let Expression::CallResult(callee) = expression {
                *callee = moved[callee.index()];
            }
        }
        operands::for_each_statement(&mut function.body, &mut |statement| {
            if let Statement::Call { function, .. } = statement {
                *function = moved[function.index()];
            } else if is_fence(statement) {
                *statement = Statement::Call { function: fence, arguments: vec![], result: None };
            }
        });
    }
}
