//! WGSL's unary and binary operators on constants.

use super::numeric::{common_scalar, is_float, is_integer, Number, Numeric};
use naga::{Scalar, ScalarKind};

pub fn unary(sign: &str, value: &Numeric) -> Option<Numeric> {
    let scalar = value.scalar;
    let apply = |item: &Number| match (sign, *item) {
        _ if value.columns > 1 => None,
        ("-", Number::Float(x)) => Some(Number::Float(-x)),
        ("-", Number::Int(x)) if is_integer(scalar) && scalar.kind != ScalarKind::Uint => {
            Some(Number::Int(-x))
        }
        ("~", Number::Int(x)) if is_integer(scalar) => Some(Number::Int(!x)),
        ("!", Number::Int(x)) if scalar == Scalar::BOOL => Some(Number::Int(1 - x)),
        _ => None,
    };
    Numeric::vector(scalar, value.items.iter().map(apply))
}

/// The right side may lack a value where the left one decides.
pub fn binary(left: &Numeric, sign: &str, right: Option<&Numeric>) -> Option<Numeric> {
    if matches!(sign, "&&" | "||") {
        let is_truth = |value: &&Numeric| value.scalar == Scalar::BOOL && value.items.len() == 1;
        let decides = Some(left).filter(is_truth)?.items[0] == Number::Int((sign == "||").into());
        return if decides { Some(left) } else { right.filter(is_truth) }.cloned();
    }
    let right = right?;
    if matches!(sign, "<<" | ">>") {
        return shift(left, sign, &right.coerce(Scalar::U32)?);
    }
    let scalar = common_scalar([left.scalar, right.scalar])?;
    let (a, b) = (left.coerce(scalar)?, right.coerce(scalar)?);
    let columns = a.columns.max(b.columns);
    let has_scalar = a.items.len() == 1 || b.items.len() == 1;
    let fits = match sign {
        "*" if columns > 1 && !has_scalar => return product(&a, &b),
        "*" if columns > 1 => true,
        "+" | "-" if columns > 1 => a.shape() == b.shape(),
        _ if columns > 1 => false,
        "+" | "-" | "*" | "/" | "%" => has_scalar || a.shape() == b.shape(),
        _ => a.shape() == b.shape(),
    };
    let pairs = (0..a.items.len().max(b.items.len())).map(|index| (a.item(index), b.item(index)));
    let result = if !fits {
        None
    } else if matches!(sign, "==" | "!=" | "<" | ">" | "<=" | ">=") {
        Numeric::vector(Scalar::BOOL, pairs.map(|(x, y)| compare(x, sign, y, scalar)))
    } else {
        Numeric::vector(scalar, pairs.map(|(x, y)| arithmetic(x, sign, y, scalar)))
    };
    Some(result?.in_columns(columns))
}

fn compare(x: Number, sign: &str, y: Number, scalar: Scalar) -> Option<Number> {
    let truth = match sign {
        "==" => x == y,
        "!=" => x != y,
        _ if scalar == Scalar::BOOL => return None,
        "<" => x < y,
        ">" => x > y,
        "<=" => x <= y,
        _ => x >= y,
    };
    Some(Number::Int(truth.into()))
}

fn arithmetic(x: Number, sign: &str, y: Number, scalar: Scalar) -> Option<Number> {
    if is_float(scalar) {
        let (x, y) = (x.float(), y.float());
        return Some(Number::Float(match sign {
            "+" => x + y,
            "-" => x - y,
            "*" => x * y,
            "/" => x / y,
            "%" => x % y,
            _ => return None,
        }));
    }
    let (x, y) = (x.int(), y.int());
    Some(Number::Int(match sign {
        "&" => x & y,
        "|" => x | y,
        _ if scalar == Scalar::BOOL => return None,
        "^" => x ^ y,
        "+" => x + y,
        "-" => x - y,
        "*" => x.wrapping_mul(y),
        _ => {
            let quotient = exactly(x.checked_div(y)?, scalar)?.int();
            if sign == "/" {
                quotient
            } else {
                x - quotient * y
            }
        }
    }))
}

fn exactly(value: i128, scalar: Scalar) -> Option<Number> {
    Number::Int(value).fit(scalar).filter(|fitted| fitted.int() == value)
}

fn shift(value: &Numeric, sign: &str, amounts: &Numeric) -> Option<Numeric> {
    let scalar = value.scalar;
    let shifted = value.items.iter().zip(&amounts.items).map(|(x, by)| match (x.int(), by.int()) {
        (_, by) if by >= i128::from(scalar.width) * 8 && !scalar.is_abstract() => None,
        // After 64 places, an abstract integer has no bit left to lose.
        (x, by) if sign == "<<" => exactly(x << by.min(64), scalar),
        (x, by) => Some(Number::Int(x >> by.min(64))),
    });
    Numeric::vector(scalar, shifted)
        .filter(|_| is_integer(scalar) && value.shape() == amounts.shape())
}

/// Of two matrices, or of a matrix and a vector.
fn product(a: &Numeric, b: &Numeric) -> Option<Numeric> {
    // A vector on the left is a row.
    let (inner, rows) = if a.columns == 1 { (a.rows(), 1) } else { a.shape() };
    let item = |index: usize| {
        let (column, row) = (index / rows, index % rows);
        let term = |k| a.item(k * rows + row).float() * b.item(column * inner + k).float();
        (inner == b.rows()).then(|| Number::Float((0..inner).map(term).sum()))
    };
    let result = Numeric::vector(a.scalar, (0..b.columns * rows).map(item))?;
    Some(result.in_columns(if rows == 1 { 1 } else { b.columns }))
}
