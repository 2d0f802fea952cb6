//! WGSL's numeric built-in functions on constants. Floats are computed as f64, and then rounded.

use super::numeric::{common_scalar, is_float, is_integer, scale, Number, Numeric};
use super::Value;
use naga::{Scalar, ScalarKind};

pub fn call(name: &str, arguments: &[&Numeric]) -> Option<Numeric> {
    let first = *arguments.first()?;
    let each = 0..first.items.len();
    match (name, arguments) {
        ("transpose" | "determinant", [matrix]) => return of_matrix(name, matrix),
        _ if arguments.iter().any(|argument| argument.columns > 1) => return None,
        ("all" | "any", [truths]) if truths.scalar == Scalar::BOOL => {
            let ints = truths.items.iter().map(|truth| truth.int());
            let truth = if name == "all" { ints.min() } else { ints.max() };
            return Numeric::vector(Scalar::BOOL, [truth.map(Number::Int)]);
        }
        ("select", [no, yes, truth]) if truth.scalar == Scalar::BOOL => {
            let [no, yes] = <[_; 2]>::try_from(unified(&[no, yes], None)?).ok()?;
            let pick = |i| Some(if truth.item(i).int() == 0 { &no } else { &yes }.item(i));
            let fits = no.shape() == yes.shape() && [1, no.rows()].contains(&truth.rows());
            return Numeric::vector(no.scalar, each.map(pick)).filter(|_| fits);
        }
        ("ldexp", [x, exponent]) if x.shape() == exponent.shape() => {
            let x = &unified(&[x], Some(Scalar::ABSTRACT_FLOAT))?[0];
            let x = if exponent.scalar == Scalar::ABSTRACT_INT { x.clone() } else { x.concrete()? };
            let exponent = exponent.coerce(Scalar::I32)?;
            let scaled = |i| Some(Number::Float(scale(x.item(i).float(), exponent.item(i).int())));
            return Numeric::vector(x.scalar, each.map(scaled));
        }
        ("extractBits", [_, offset, count]) | ("insertBits", [_, _, offset, count]) => {
            let [offset, count] = [offset, count].map(|n| n.coerce(Scalar::U32)?.index());
            return bit_field(&arguments[..arguments.len() - 2], offset?, count?);
        }
        ("dot4I8Packed" | "dot4U8Packed", [a, b]) => {
            let unpack = if name == "dot4I8Packed" { "unpack4xI8" } else { "unpack4xU8" };
            let [a, b] = [a, b].map(|packed| super::packing::call(unpack, packed));
            return call("dot", &[&a?, &b?]);
        }
        _ => {}
    }
    let last_may_be_scalar = matches!(name, "mix" | "refract");
    let fits = |(position, argument): (usize, &&Numeric)| {
        argument.rows() == first.rows()
            || (position == 2 && last_may_be_scalar && argument.rows() == 1)
    };
    if !arguments.iter().enumerate().all(fits) {
        return None;
    }
    let scalar = common_scalar(arguments.iter().map(|argument| argument.scalar))?;
    let of_integers = is_integer(scalar).then(|| of_integers(name, &unified(arguments, None)?));
    of_integers.flatten().or_else(|| {
        // These keep an integer an integer, so they have failed for good.
        let takes_integers = matches!(name, "abs" | "min" | "max" | "clamp" | "sign" | "dot");
        let floats = unified(arguments, Some(Scalar::ABSTRACT_FLOAT))?;
        of_floats(name, &floats).filter(|_| is_float(scalar) || !takes_integers)
    })
}

/// The arguments in the type that they, and `least`, all convert to.
fn unified(arguments: &[&Numeric], least: Option<Scalar>) -> Option<Vec<Numeric>> {
    let scalar = common_scalar(arguments.iter().map(|argument| argument.scalar).chain(least))?;
    arguments.iter().map(|argument| argument.coerce(scalar)).collect()
}

fn of_integers(name: &str, arguments: &[Numeric]) -> Option<Numeric> {
    let first = &arguments[0];
    if let ("dot", [a, b], 2..) = (name, arguments, first.rows()) {
        let products = super::binary(a, "*", Some(b))?.items;
        let sum = products.iter().map(|product| product.int()).sum();
        return Numeric::vector(a.scalar, [Some(Number::Int(sum))]);
    }
    let counts_bits = name.contains("Bit") || name.ends_with("Zeros");
    let scalar = if counts_bits { first.concrete()?.scalar } else { first.scalar };
    let item = |index| {
        let values: Vec<_> = arguments.iter().map(|each| each.item(index).int()).collect();
        let bits = u32::try_from(Number::Int(values[0]).to_bits(scalar)).ok();
        let bits = bits.filter(|_| scalar.width == 4);
        Some(Number::Int(match (name, &values[..]) {
            ("abs", [x]) => x.abs(),
            ("sign", [x]) if scalar.kind != ScalarKind::Uint => x.signum(),
            ("min", [x, y]) => *x.min(y),
            ("max", [x, y]) => *x.max(y),
            ("clamp", [x, low, high]) if low <= high => *x.clamp(low, high),
            ("countOneBits", [_]) => bits?.count_ones().into(),
            ("countLeadingZeros", [_]) => bits?.leading_zeros().into(),
            ("countTrailingZeros", [_]) => bits?.trailing_zeros().into(),
            ("reverseBits", [_]) => bits?.reverse_bits().into(),
            ("firstTrailingBit", [0]) => -1,
            ("firstTrailingBit", [_]) => bits?.trailing_zeros().into(),
            ("firstLeadingBit", [x]) => {
                31 - i128::from(if *x < 0 { !bits? } else { bits? }.leading_zeros())
            }
            _ => return None,
        }))
    };
    Numeric::vector(scalar, (0..first.rows()).map(item))
}

/// `extractBits` of one value, or `insertBits` of the second into the first.
fn bit_field(values: &[&Numeric], offset: u64, count: u64) -> Option<Numeric> {
    let values: Option<Vec<_>> = unified(values, None)?.iter().map(Numeric::concrete).collect();
    let values = values?;
    let (first, last) = (&values[0], values.last()?);
    let fits = offset + count <= u64::from(first.scalar.width) * 8 && first.rows() == last.rows();
    if !fits || !is_integer(first.scalar) {
        return None;
    }
    let mask = (1 << count) - 1;
    let item = |index| {
        let (x, new) = (first.item(index).int(), last.item(index).int());
        let field = x >> offset & mask;
        let is_negative = first.scalar.kind == ScalarKind::Sint && field > mask / 2;
        Some(Number::Int(match values.len() {
            1 => field | if is_negative { !mask } else { 0 },
            _ => x & !(mask << offset) | (new & mask) << offset,
        }))
    };
    Numeric::vector(first.scalar, (0..first.rows()).map(item))
}

fn floats(value: &Numeric) -> Vec<f64> {
    value.items.iter().map(|item| item.float()).collect()
}

fn from_floats(scalar: Scalar, items: impl IntoIterator<Item = f64>) -> Option<Numeric> {
    Numeric::vector(scalar, items.into_iter().map(|item| Some(Number::Float(item))))
}

fn of_floats(name: &str, arguments: &[Numeric]) -> Option<Numeric> {
    let (scalar, rows) = (arguments[0].scalar, arguments[0].rows());
    let vectors: Vec<_> = arguments.iter().map(floats).collect();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
    let length = |a: &[f64]| if rows == 1 { a[0].abs() } else { dot(a, a).sqrt() };
    let blend = |s: f64, a: &[f64], t: f64, b: &[f64]| -> Vec<f64> {
        a.iter().zip(b).map(|(x, y)| s * x + t * y).collect()
    };
    let items = match (name, &vectors[..], rows) {
        ("length", [a], _) => vec![length(a)],
        ("distance", [a, b], _) => vec![length(&blend(1.0, a, -1.0, b))],
        ("dot", [a, b], 2..) => vec![dot(a, b)],
        ("normalize", [a], 2..) => a.iter().map(|x| x / length(a)).collect(),
        ("cross", [a, b], 3) => {
            [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i]).into()
        }
        ("faceForward", [a, b, c], 2..) => {
            a.iter().map(|x| if dot(b, c) < 0.0 { *x } else { -x }).collect()
        }
        ("reflect", [ray, normal], 2..) => blend(1.0, ray, -2.0 * dot(normal, ray), normal),
        ("refract", [ray, normal, ratio], 2..) if ratio.len() == 1 => {
            let (ratio, cosine) = (ratio[0], dot(normal, ray));
            match 1.0 - ratio * ratio * (1.0 - cosine * cosine) {
                ..0.0 => vec![0.0; rows],
                k => blend(ratio, ray, -(ratio * cosine + k.sqrt()), normal),
            }
        }
        ("quantizeToF16", [a], _) => {
            let halves = from_floats(Scalar::F16, a.iter().map(|x| f64::from(*x as f32)))?;
            return halves
                .cast(Scalar::F32)
                .filter(|_| [Scalar::F32, Scalar::ABSTRACT_FLOAT].contains(&scalar));
        }
        _ => {
            let at = |i| arguments.iter().map(|each| each.item(i).float()).collect::<Vec<_>>();
            (0..rows).map(|index| of_float(name, &at(index))).collect::<Option<_>>()?
        }
    };
    from_floats(scalar, items)
}

fn of_float(name: &str, arguments: &[f64]) -> Option<f64> {
    Some(match (name, arguments) {
        ("abs", &[x]) => x.abs(),
        ("acos", &[x]) => x.acos(),
        ("acosh", &[x]) => x.acosh(),
        ("asin", &[x]) => x.asin(),
        ("asinh", &[x]) => x.asinh(),
        ("atan", &[x]) => x.atan(),
        ("atan2", &[y, x]) => y.atan2(x),
        ("atanh", &[x]) => x.atanh(),
        ("ceil", &[x]) => x.ceil(),
        ("clamp", &[x, low, high]) if low <= high => x.clamp(low, high),
        ("cos", &[x]) => x.cos(),
        ("cosh", &[x]) => x.cosh(),
        ("degrees", &[x]) => x.to_degrees(),
        ("exp", &[x]) => x.exp(),
        ("exp2", &[x]) => x.exp2(),
        ("floor", &[x]) => x.floor(),
        ("fma", &[x, y, z]) => x.mul_add(y, z),
        ("fract", &[x]) => x - x.floor(),
        ("inverseSqrt", &[x]) => x.sqrt().recip(),
        ("log", &[x]) => x.ln(),
        ("log2", &[x]) => x.log2(),
        ("max", &[x, y]) => x.max(y),
        ("min", &[x, y]) => x.min(y),
        ("mix", &[x, y, t]) => x * (1.0 - t) + y * t,
        ("pow", &[x, y]) if x > 0.0 || (x == 0.0 && y != 0.0) => x.powf(y),
        ("radians", &[x]) => x.to_radians(),
        ("round", &[x]) => x.round_ties_even(),
        ("saturate", &[x]) => x.clamp(0.0, 1.0),
        ("sign", &[x]) => f64::from(i8::from(x > 0.0) - i8::from(x < 0.0)),
        ("sin", &[x]) => x.sin(),
        ("sinh", &[x]) => x.sinh(),
        ("smoothstep", &[low, high, x]) if low != high => {
            let t = ((x - low) / (high - low)).clamp(0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        ("sqrt", &[x]) => x.sqrt(),
        ("step", &[edge, x]) => u8::from(edge <= x).into(),
        ("tan", &[x]) => x.tan(),
        ("tanh", &[x]) => x.tanh(),
        ("trunc", &[x]) => x.trunc(),
        _ => return None,
    })
}

fn of_matrix(name: &str, matrix: &Numeric) -> Option<Numeric> {
    let (items, (columns, rows)) = (floats(matrix), matrix.shape());
    match name {
        _ if columns == 1 => None,
        "transpose" => {
            let moved = (0..items.len()).map(|i| items[i % columns * rows + i / columns]);
            Some(from_floats(matrix.scalar, moved)?.in_columns(rows))
        }
        _ if columns == rows => from_floats(matrix.scalar, [determinant(&items, rows)]),
        _ => None,
    }
}

/// By minors along the first column.
fn determinant(items: &[f64], size: usize) -> f64 {
    let term = |row: usize| {
        let kept = (size..items.len()).filter(|index| index % size != row);
        let minor: Vec<_> = kept.map(|index| items[index]).collect();
        (-1f64).powi(row as i32) * items[row] * determinant(&minor, size - 1)
    };
    (0..size).map(term).reduce(|sum, term| sum + term).unwrap_or(1.0)
}

/// `modf` or `frexp`.
pub fn split(name: &str, argument: &Numeric) -> Option<Value> {
    let x = unified(&[argument], Some(Scalar::ABSTRACT_FLOAT))?.pop().filter(|x| x.columns == 1)?;
    let (scalar, items) = (x.scalar, floats(&x));
    if name == "modf" {
        let fract = from_floats(scalar, items.iter().map(|x| x.fract()))?;
        let whole = from_floats(scalar, items.iter().map(|x| x.trunc()))?;
        return Some(Value::Split {
            function: "modf",
            parts: [("fract", fract), ("whole", whole)],
        });
    }
    // The lowest exponent that brings the number below one.
    let exponent = |x: f64| {
        let near = if x == 0.0 { 1 } else { x.abs().log2() as i128 };
        (near - 1..near + 2).find(|exponent| scale(x.abs(), -exponent) < 1.0).unwrap_or(near)
    };
    let fract = from_floats(scalar, items.iter().map(|&x| scale(x, -exponent(x))))?;
    let integer = if scalar == Scalar::ABSTRACT_FLOAT { Scalar::ABSTRACT_INT } else { Scalar::I32 };
    let exp = Numeric::vector(integer, items.iter().map(|&x| Some(Number::Int(exponent(x)))))?;
    Some(Value::Split { function: "frexp", parts: [("fract", fract), ("exp", exp)] })
}
