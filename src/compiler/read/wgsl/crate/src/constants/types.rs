//! Types as far as constants and limits need them, and their constructors.

use super::numeric::{common_scalar, is_float, Number, Numeric};
use super::{Constant, Value};
use crate::failure::Result;
use crate::limits;
use naga::Scalar;
use std::rc::Rc;

/// What a constructor such as `vec3` or `array` infers is missing.
#[derive(Clone)]
pub enum Type {
    Numeric { scalar: Option<Scalar>, columns: usize, rows: usize },
    Array { element: Option<Rc<Type>>, length: Option<u64> },
    Struct(Rc<Struct>),
    Other,
}

#[derive(Clone, Copy, Default)]
pub struct Measure {
    pub numbers: u64,
    members: u64,
    depth: u32,
    pub alignment: u64,
    pub has_align_attribute: bool,
}

#[derive(Default)]
pub struct Struct {
    pub members: Vec<(String, Type)>,
    pub measure: Measure,
}

impl Struct {
    pub fn add(&mut self, name: &str, ty: Type, alignment: Option<u64>) {
        let (all, one) = (&mut self.measure, ty.measure());
        all.numbers = all.numbers.saturating_add(one.numbers);
        all.members += one.members + 1;
        all.depth = all.depth.max(one.depth + 1);
        all.alignment = all.alignment.max(alignment.unwrap_or(one.alignment));
        all.has_align_attribute |= one.has_align_attribute || alignment.is_some();
        self.members.push((name.into(), ty));
    }
}

const SCALARS: [(&str, &str, Scalar); 10] = [
    ("f32", "f", Scalar::F32),
    ("f16", "h", Scalar::F16),
    ("i32", "i", Scalar::I32),
    ("u32", "u", Scalar::U32),
    ("bool", "", Scalar::BOOL),
    ("f64", "", Scalar::F64),
    ("i64", "", Scalar::I64),
    ("u64", "", Scalar::U64),
    ("i16", "", Scalar::I16),
    ("u16", "", Scalar::U16),
];

impl Type {
    /// One of WGSL's own, given the arguments of its template list.
    pub fn named(name: &str, first: Option<Type>, length: Option<u64>) -> Option<Self> {
        let size = |text: &str, at| text.get(at..=at)?.parse().ok().filter(|n| (2..=4).contains(n));
        let (columns, rows, letter) = match name.get(..3)? {
            _ if name == "array" => {
                return Some(Self::Array { element: first.map(Rc::new), length })
            }
            _ if name == "atomic" => return first,
            "vec" => (1, size(name, 3)?, &name[4..]),
            "mat" if name.get(4..5) == Some("x") => (size(name, 3)?, size(name, 5)?, &name[6..]),
            _ => {
                let scalar = SCALARS.iter().find(|each| each.0 == name && first.is_none())?.2;
                return Some(Self::Numeric { scalar: Some(scalar), columns: 1, rows: 1 });
            }
        };
        let scalar = match (letter, first) {
            ("", None) => None,
            ("", Some(Self::Numeric { scalar, rows: 1, .. })) => scalar,
            (_, None) => Some(SCALARS.iter().find(|each| each.1 == letter)?.2),
            _ => return None,
        };
        (columns == 1 || scalar.is_none_or(is_float)).then_some(Self::Numeric {
            scalar,
            columns,
            rows,
        })
    }

    pub fn measure(&self) -> Measure {
        match self {
            &Self::Numeric { scalar, columns, rows } => {
                let width = scalar.filter(|s| *s != Scalar::BOOL).map_or(4, |s| s.width.into());
                let alignment = width * rows.next_power_of_two() as u64;
                Measure { numbers: (columns * rows) as u64, alignment, ..Measure::default() }
            }
            Self::Array { element: Some(element), length } => {
                let one = element.measure();
                let numbers = one.numbers.saturating_mul(length.unwrap_or(1));
                Measure { numbers, depth: one.depth + 1, ..one }
            }
            Self::Struct(ty) => ty.measure,
            _ => Measure::default(),
        }
    }

    pub fn check_limits(&self) -> Result<()> {
        let Measure { depth, members, .. } = self.measure();
        if depth > limits::TYPE_DEPTH || members > limits::TYPE_MEMBERS {
            let what = format!("levels or {} members in a type", limits::TYPE_MEMBERS);
            return Err(limits::past(limits::TYPE_DEPTH, &what));
        }
        Ok(())
    }

    /// `value` as this type, if WGSL converts it by itself.
    pub fn coerce(&self, value: &Value) -> Option<Value> {
        let value = self.scalar().map_or(Some(value.clone()), |scalar| value.coerce(scalar));
        value.filter(|value| self.holds(value))
    }

    fn holds(&self, value: &Value) -> bool {
        match (self, value) {
            (&Self::Numeric { scalar, columns, rows }, Value::Numeric(value)) => {
                scalar == Some(value.scalar) && (columns, rows) == value.shape()
            }
            (Self::Array { element: Some(element), length }, Value::Array(given, elements)) => {
                *length == Some(*given) && element.holds(&elements[0])
            }
            (Self::Struct(ty), Value::Struct(given, _)) => Rc::ptr_eq(ty, given),
            _ => false,
        }
    }

    fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Numeric { scalar, .. } => *scalar,
            Self::Array { element, .. } => element.as_ref()?.scalar(),
            _ => None,
        }
    }

    pub fn construct(&self, arguments: &[&Constant]) -> Result<Constant> {
        let given = arguments.iter().map(|argument| argument.numbers).sum();
        let own = self.measure().numbers;
        let numbers = if let Self::Numeric { .. } = self { own } else { own.max(given) };
        if numbers > limits::CONSTANT_NUMBERS {
            let what = "numbers in one constant. Put them in a buffer.";
            return Err(limits::past(limits::CONSTANT_NUMBERS, what));
        }
        let values: Option<Vec<_>> = arguments.iter().map(|each| each.value.as_ref()).collect();
        let value = values.and_then(|all| if all.is_empty() { self.zero() } else { self.of(&all) });
        Ok(Constant { value, numbers })
    }

    fn zero(&self) -> Option<Value> {
        Some(match self {
            Self::Numeric { scalar: None, columns: 2.., .. } | Self::Other => return None,
            &Self::Numeric { scalar, columns, rows } => {
                let zeros = vec![Some(Number::Int(0)); columns * rows];
                let zeros = Numeric::vector(scalar.unwrap_or(Scalar::ABSTRACT_INT), zeros)?;
                Value::Numeric(zeros.in_columns(columns))
            }
            Self::Array { element, length } => {
                Value::Array((*length)?, [element.as_ref()?.zero()?].into())
            }
            Self::Struct(ty) => {
                let zeros: Option<_> = ty.members.iter().map(|member| member.1.zero()).collect();
                Value::Struct(ty.clone(), zeros?)
            }
        })
    }

    fn of(&self, values: &[&Value]) -> Option<Value> {
        let count = values.len() as u64;
        match self {
            &Self::Numeric { scalar, columns, rows } => {
                let parts: Option<Vec<_>> = values.iter().map(|value| value.numeric()).collect();
                join(scalar, (columns, rows), &parts?).map(Value::Numeric)
            }
            Self::Array { element: Some(element), length } if *length == Some(count) => {
                let elements: Option<_> =
                    values.iter().map(|value| element.coerce(value)).collect();
                Some(Value::Array(count, elements?))
            }
            Self::Array { element: None, .. } => {
                let scalars: Option<Vec<_>> = values.iter().map(|value| value.scalar()).collect();
                let elements: Option<Rc<[_]>> = match scalars {
                    Some(scalars) => {
                        let scalar = common_scalar(scalars)?;
                        values.iter().map(|value| value.coerce(scalar)).collect()
                    }
                    None => Some(values.iter().copied().cloned().collect()),
                };
                let is_even =
                    |all: &Rc<[Value]>| all.iter().all(|v| v.numbers() == all[0].numbers());
                Some(Value::Array(count, elements.filter(is_even)?))
            }
            Self::Struct(ty) if ty.members.len() == values.len() => {
                let members =
                    ty.members.iter().zip(values).map(|((_, ty), value)| ty.coerce(value));
                Some(Value::Struct(ty.clone(), members.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }
}

/// The constructor of a scalar, a vector or a matrix.
fn join(scalar: Option<Scalar>, shape: (usize, usize), parts: &[&Numeric]) -> Option<Numeric> {
    let (columns, rows) = shape;
    let least = (columns > 1).then_some(Scalar::ABSTRACT_FLOAT);
    let scalar =
        scalar.or_else(|| common_scalar(parts.iter().map(|part| part.scalar).chain(least)))?;
    let all_are = |rows| parts.iter().all(|part| part.shape() == (1, rows));
    let items = match parts {
        [whole] if whole.shape() == shape => return whole.cast(scalar),
        [one] if columns == 1 && all_are(1) => one.coerce(scalar)?.items.repeat(rows),
        _ if parts.iter().any(|part| part.columns > 1) => return None,
        _ if columns > 1 && !all_are(1) && !all_are(rows) => return None,
        _ => {
            let parts: Option<Vec<_>> =
                parts.iter().map(|p| Some(p.coerce(scalar)?.items)).collect();
            parts?.concat()
        }
    };
    (items.len() == columns * rows).then_some(Numeric { scalar, columns, items })
}
