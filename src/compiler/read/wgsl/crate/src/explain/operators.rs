//! Operands that do not suit their operator.

use super::{a, convert, in_plain_types};
use crate::constants::{common_scalar, Numeric};
use naga::common::wgsl::TryToWgsl;
use naga::{BinaryOperator as Op, Scalar, ScalarKind as Kind};

pub struct Operand<'a> {
    pub ty: String,
    /// The rows and the type of the numbers, for a scalar or a vector.
    pub numbers: Option<(usize, Scalar)>,
    pub text: Option<&'a str>,
}

pub fn sign(op: Op) -> &'static str {
    match op {
        Op::Add => "+",
        Op::Subtract => "-",
        Op::Multiply => "*",
        Op::Divide => "/",
        Op::Modulo => "%",
        Op::Equal => "==",
        Op::NotEqual => "!=",
        Op::Less => "<",
        Op::LessEqual => "<=",
        Op::Greater => ">",
        Op::GreaterEqual => ">=",
        Op::And => "&",
        Op::ExclusiveOr => "^",
        Op::InclusiveOr => "|",
        Op::LogicalAnd => "&&",
        Op::LogicalOr => "||",
        Op::ShiftLeft => "<<",
        Op::ShiftRight => ">>",
    }
}

fn type_name(rows: usize, scalar: Scalar) -> String {
    let scalar = in_plain_types(&scalar.to_wgsl_for_diagnostics());
    if rows == 1 {
        scalar
    } else {
        format!("vec{rows}<{scalar}>")
    }
}

/// Why two constants cannot meet, where naga would not name their types.
pub fn constants(left: &Numeric, sign: &str, right: &Numeric, texts: [&str; 2]) -> Option<String> {
    let operand = |value: &Numeric, text| {
        let ty = type_name(value.rows(), value.scalar);
        (value.columns == 1).then_some(Operand {
            ty,
            numbers: Some((value.rows(), value.scalar)),
            text: Some(text),
        })
    };
    let fits = left.rows() == right.rows() || left.rows().min(right.rows()) == 1;
    let agree = matches!(sign, "<<" | ">>")
        || (fits && common_scalar([left.scalar, right.scalar]).is_some());
    let (left, right) = (operand(left, texts[0]).filter(|_| !agree)?, operand(right, texts[1])?);
    Some(mismatch(&left, sign, &right))
}

pub fn mismatch(left: &Operand, sign: &str, right: &Operand) -> String {
    let (l, r) = (a(&left.ty), a(&right.ty));
    let statement = match sign {
        "*" => format!("{l} cannot multiply {r}"),
        "+" => format!("{r} cannot be added to {l}"),
        "-" => format!("{r} cannot be subtracted from {l}"),
        "/" | "%" => format!("{l} cannot be divided by {r}"),
        "<<" | ">>" => format!("{l} cannot be shifted by {r}"),
        "&" | "|" | "^" | "&&" | "||" => format!("{l} and {r} cannot be joined by {sign}"),
        _ => format!("{l} cannot be compared with {r}"),
    };
    advice(left, sign, right).map_or(statement.clone(), |advice| format!("{statement}. {advice}"))
}

fn advice(left: &Operand, sign: &str, right: &Operand) -> Option<String> {
    let ((left_rows, l), (right_rows, r)) = (left.numbers?, right.numbers?);
    let is_float = |scalar: Scalar| matches!(scalar.kind, Kind::Float | Kind::AbstractFloat);
    let is_arithmetic = matches!(sign, "+" | "-" | "*" | "/" | "%");
    // The operand that loses nothing by a conversion is the one to convert.
    let rank = |s: Scalar| (is_float(s), s != Scalar::BOOL, !s.is_abstract(), s.width);
    let concrete = |s: Scalar| {
        if s == Scalar::ABSTRACT_FLOAT {
            Scalar::F32
        } else if s.is_abstract() {
            Scalar::I32
        } else {
            s
        }
    };
    Some(match sign {
        "&&" | "||" if l == Scalar::BOOL && r == l => format!("Use {} for vectors.", &sign[1..]),
        "&&" | "||" => "Both sides must be of type bool.".into(),
        "<<" | ">>" | "&" | "|" | "^" if is_float(l) || is_float(r) => "It takes integers.".into(),
        "<<" | ">>" => convert(right.text, &type_name(left_rows, Scalar::U32)),
        "^" if l == Scalar::BOOL && r == l => "Use != instead.".into(),
        _ if left_rows != right_rows && left_rows.min(right_rows) > 1 => return None,
        _ if l == r && !is_arithmetic && left_rows != right_rows => {
            let scalar = if left_rows == 1 { left } else { right };
            convert(scalar.text, &type_name(left_rows.max(right_rows), l))
        }
        _ if l == r => return None,
        _ if rank(l) < rank(r) => convert(left.text, &type_name(left_rows, concrete(r))),
        _ => convert(right.text, &type_name(right_rows, concrete(l))),
    })
}
