//! Scalars, vectors and matrices: their literals and their conversions.

use half::f16;
use naga::{Literal, Scalar, ScalarKind as Kind};
use std::fmt;

/// A bool is the integer 0 or 1.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Number {
    Int(i128),
    Float(f64),
}

#[derive(Clone)]
pub struct Numeric {
    pub scalar: Scalar,
    /// 1 for a scalar or a vector.
    pub columns: usize,
    /// Column by column.
    pub items: Vec<Number>,
}

pub fn is_float(scalar: Scalar) -> bool {
    matches!(scalar.kind, Kind::Float | Kind::AbstractFloat)
}

pub fn is_integer(scalar: Scalar) -> bool {
    !is_float(scalar) && scalar != Scalar::BOOL
}

fn converts_by_itself(from: Scalar, to: Scalar) -> bool {
    from == to
        || (from == Scalar::ABSTRACT_INT && to != Scalar::BOOL)
        || (from == Scalar::ABSTRACT_FLOAT && is_float(to))
}

/// The one of these types that all the others convert to by themselves.
pub fn common_scalar(scalars: impl IntoIterator<Item = Scalar>) -> Option<Scalar> {
    let mut scalars = scalars.into_iter();
    let first = scalars.next()?;
    scalars.try_fold(first, |a, b| {
        [(a, b), (b, a)].into_iter().find(|&(a, b)| converts_by_itself(a, b)).map(|(_, to)| to)
    })
}

impl Number {
    pub fn int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn from_bits(bits: u64, scalar: Scalar) -> Self {
        let spare = 64 - u32::from(scalar.width) * 8;
        match (scalar.kind, scalar.width) {
            (Kind::Float, 2) => Self::Float(f16::from_bits(bits as u16).into()),
            (Kind::Float, 4) => Self::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Self::Float(f64::from_bits(bits)),
            (Kind::Sint | Kind::AbstractInt, _) => {
                Self::Int(((bits << spare) as i64 >> spare).into())
            }
            _ => Self::Int((bits << spare >> spare).into()),
        }
    }

    pub fn to_bits(self, scalar: Scalar) -> u64 {
        match (self, scalar.width) {
            (Self::Float(value), 2) => f16::from_f64(value).to_bits().into(),
            (Self::Float(value), 4) => (value as f32).to_bits().into(),
            (Self::Float(value), _) => value.to_bits(),
            (Self::Int(value), width) => value as u64 & (u64::MAX >> (64 - width * 8)),
        }
    }

    /// As the type holds a result: floats round, and concrete integers wrap.
    pub fn fit(self, scalar: Scalar) -> Option<Self> {
        if is_float(scalar) {
            let value = match (self, scalar.width) {
                (_, 2) => f16::from_f64(self.float()).into(),
                (Self::Int(value), 4) => (value as f32).into(),
                (Self::Float(value), 4) => (value as f32).into(),
                _ => self.float(),
            };
            return value.is_finite().then_some(Self::Float(value));
        }
        let wrapped = Self::from_bits(self.int() as u64, scalar);
        (scalar != Scalar::ABSTRACT_INT || wrapped == self).then_some(wrapped)
    }

    fn cast(self, from: Scalar, to: Scalar) -> Option<Self> {
        if to == Scalar::BOOL {
            return Some(Self::Int((self.float() != 0.0).into()));
        }
        if is_float(from) && !is_float(to) {
            let from = Scalar { kind: Kind::Float, ..from };
            let ends = <[_; 2]>::from(naga::proc::min_max_float_representable_by(from, to));
            let [low, high] = ends.map(|end| match end {
                Literal::F16(end) => end.into(),
                Literal::F32(end) => end.into(),
                Literal::F64(end) => end,
                _ => 0.0,
            });
            return Some(Self::Int(self.float().clamp(low, high) as i128));
        }
        self.fit(to)
            .filter(|fitted| from != Scalar::ABSTRACT_INT || is_float(to) || *fitted == self)
    }
}

impl Numeric {
    pub fn single(scalar: Scalar, number: Number) -> Self {
        Self { scalar, columns: 1, items: vec![number] }
    }

    /// A scalar or a vector, if the type holds each number.
    pub fn vector(scalar: Scalar, items: impl IntoIterator<Item = Option<Number>>) -> Option<Self> {
        let items: Option<_> = items.into_iter().map(|item| item?.fit(scalar)).collect();
        Some(Self { scalar, columns: 1, items: items? })
    }

    pub fn rows(&self) -> usize {
        self.items.len() / self.columns
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.columns, self.rows())
    }

    pub fn in_columns(self, columns: usize) -> Self {
        Self { columns, ..self }
    }

    /// A scalar stands for every item.
    pub fn item(&self, index: usize) -> Number {
        self.items[index % self.items.len()]
    }

    pub fn index(&self) -> Option<u64> {
        let is_index = is_integer(self.scalar) && self.items.len() == 1;
        self.items[0].int().try_into().ok().filter(|_| is_index)
    }

    /// The conversion that a constructor asks for.
    pub fn cast(&self, scalar: Scalar) -> Option<Self> {
        let items = self.items.iter().map(|item| item.cast(self.scalar, scalar));
        Some(Self::vector(scalar, items)?.in_columns(self.columns))
    }

    /// The conversion that WGSL makes by itself.
    pub fn coerce(&self, scalar: Scalar) -> Option<Self> {
        converts_by_itself(self.scalar, scalar).then(|| self.cast(scalar))?
    }

    pub fn concrete(&self) -> Option<Self> {
        self.coerce(match self.scalar {
            Scalar::ABSTRACT_INT => Scalar::I32,
            Scalar::ABSTRACT_FLOAT => Scalar::F32,
            concrete => concrete,
        })
    }

    pub fn element(&self, index: usize) -> Option<Self> {
        let size = if self.columns > 1 { self.rows() } else { 1 };
        let items = self.items.chunks(size).nth(index).filter(|_| self.items.len() > 1)?;
        Some(Self { scalar: self.scalar, columns: 1, items: items.into() })
    }

    pub fn swizzle(&self, letters: &str) -> Option<Self> {
        if self.columns > 1 || self.items.len() == 1 || !(1..=4).contains(&letters.len()) {
            return None;
        }
        let names = if letters.contains(['x', 'y', 'z', 'w']) { "xyzw" } else { "rgba" };
        Self::vector(self.scalar, letters.chars().map(|c| self.items.get(names.find(c)?).copied()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(truth) = text.parse::<bool>() {
            return Some(Self::single(Scalar::BOOL, Number::Int(truth.into())));
        }
        let hex = text.strip_prefix("0x").or(text.strip_prefix("0X"));
        // In hexadecimal, `f` is a digit until the exponent.
        let takes_floats = hex.is_none() || text.contains(['p', 'P']);
        let (digits, scalar) = SUFFIXES
            .into_iter()
            .filter(|(_, scalar)| takes_floats || !is_float(*scalar))
            .find_map(|(suffix, to)| Some((hex.unwrap_or(text).strip_suffix(suffix)?, Some(to))))
            .unwrap_or((hex.unwrap_or(text), None));
        let is_plain = hex.is_some() || digits == "0" || !digits.starts_with('0');
        let value = match i128::from_str_radix(digits, if hex.is_some() { 16 } else { 10 }) {
            Ok(whole) if is_plain => Self::single(Scalar::ABSTRACT_INT, Number::Int(whole)),
            Ok(_) => return None,
            Err(_) if scalar == Some(Scalar::F32) && hex.is_none() => {
                Self::single(Scalar::F32, Number::Float(digits.parse::<f32>().ok()?.into()))
            }
            Err(_) => {
                let real = if hex.is_some() { hex_float(digits) } else { digits.parse().ok() };
                Self::single(Scalar::ABSTRACT_FLOAT, Number::Float(real?))
            }
        };
        value.coerce(scalar.unwrap_or(value.scalar))
    }
}

const SUFFIXES: [(&str, Scalar); 7] = [
    ("li", Scalar::I64),
    ("lu", Scalar::U64),
    ("lf", Scalar::F64),
    ("i", Scalar::I32),
    ("u", Scalar::U32),
    ("f", Scalar::F32),
    ("h", Scalar::F16),
];

fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    Some(scale(
        mantissa as f64,
        i128::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i128,
    ))
}

/// `value` times a power of two, which need not be in range itself.
pub fn scale(value: f64, exponent: i128) -> f64 {
    let exponent = exponent.clamp(-3000, 3000) as i32;
    let third = 2f64.powi(exponent / 3);
    value * 2f64.powi(exponent % 3) * third * third * third
}

impl fmt::Display for Numeric {
    /// WGSL of exactly this type and value.
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let suffix = SUFFIXES.iter().find(|each| each.1 == self.scalar).map_or("", |each| each.0);
        let literal = |number: &Number| match (*number, self.scalar) {
            (Number::Float(value), Scalar::F32) => format!("{:e}f", value as f32),
            (Number::Float(value), _) => format!("{value:e}{suffix}"),
            (Number::Int(value), Scalar::BOOL) => (value != 0).to_string(),
            (Number::Int(value), Scalar::I16) => format!("i16({value})"),
            (Number::Int(value), Scalar::U16) => format!("u16({value})"),
            // The lowest number of a signed type has no literal.
            (Number::Int(value), _) if value < 0 => format!("~{}{suffix}", !value),
            (Number::Int(value), _) => format!("{value}{suffix}"),
        };
        let items = self.items.iter().map(literal).collect::<Vec<_>>().join(", ");
        match self.shape() {
            (1, 1) => write!(out, "{items}"),
            (1, rows) => write!(out, "vec{rows}({items})"),
            (columns, rows) => write!(out, "mat{columns}x{rows}({items})"),
        }
    }
}
