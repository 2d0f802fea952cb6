//! `bitcast`, and the functions that pack a vector into a u32 or unpack it, on constants.

use super::numeric::{is_integer, Number, Numeric};
use super::Type;
use naga::{Scalar, ScalarKind};

pub fn bitcast(value: &Numeric, ty: &Type) -> Option<Numeric> {
    let &Type::Numeric { scalar: Some(scalar), columns: 1, rows } = ty else { return None };
    let keeps_value = value.scalar == Scalar::ABSTRACT_INT && is_integer(scalar);
    let value = keeps_value.then(|| value.coerce(scalar)).flatten().or_else(|| value.concrete())?;
    let (from, to) = (usize::from(value.scalar.width), usize::from(scalar.width));
    let bits = value.items.iter().map(|item| item.to_bits(value.scalar));
    let bytes: Vec<u8> = bits.flat_map(|bits| bits.to_le_bytes().into_iter().take(from)).collect();
    if value.columns > 1
        || bytes.len() != rows * to
        || [scalar, value.scalar].contains(&Scalar::BOOL)
    {
        return None;
    }
    let joined =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    Numeric::vector(
        scalar,
        bytes.chunks(to).map(|each| Some(Number::from_bits(joined(each), scalar))),
    )
}

pub fn call(name: &str, value: &Numeric) -> Option<Numeric> {
    use ScalarKind::{Float, Sint, Uint};
    let (direction, format) = name.split_once("pack")?;
    // The lanes, the type of one in the u32, and the type of the vector.
    let (rows, kind, wide) = match format.strip_suffix("Clamp").unwrap_or(format) {
        "4x8snorm" => (4, Sint, Scalar::F32),
        "4x8unorm" => (4, Uint, Scalar::F32),
        "2x16snorm" => (2, Sint, Scalar::F32),
        "2x16unorm" => (2, Uint, Scalar::F32),
        "2x16float" => (2, Float, Scalar::F32),
        "4xI8" => (4, Sint, Scalar::I32),
        "4xU8" => (4, Uint, Scalar::U32),
        _ => return None,
    };
    let lane = Scalar { kind, width: 4 / rows };
    let high = (1 << (lane.width * 8 - u8::from(kind == Sint))) - 1;
    let low = if kind == Sint { -1 } else { 0 };
    let (is_fraction, clamps) = (format.ends_with("norm"), format.ends_with("8Clamp"));
    let packed = |scalar, rows| Type::Numeric { scalar: Some(scalar), columns: 1, rows };
    match direction {
        "" if value.shape() == (1, rows.into()) => {
            let narrowed = value.coerce(wide)?.items.into_iter().map(|item| match item {
                Number::Float(x) if is_fraction => {
                    Number::Int((0.5 + high as f64 * x.clamp(low as f64, 1.0)).floor() as i128)
                }
                Number::Int(x) if clamps => Number::Int(x.clamp(low * (high + 1), high)),
                other => other,
            });
            bitcast(&Numeric::vector(lane, narrowed.map(Some))?, &packed(Scalar::U32, 1))
        }
        "un" if !clamps => {
            let lanes = bitcast(&value.coerce(Scalar::U32)?, &packed(lane, rows.into()))?;
            let widened = lanes.items.into_iter().map(|item| match item {
                Number::Int(x) if is_fraction => Number::Float((x as f64 / high as f64).max(-1.0)),
                other => other,
            });
            Numeric::vector(wide, widened.map(Some))
        }
        _ => None,
    }
}
