//! Evaluates WGSL's constant expressions. Where one is wrong, as in a division by zero, there is
//! no value: its text then stays as it is, and naga reports it.

mod functions;
mod numeric;
mod operators;
mod packing;
mod types;

pub use numeric::{common_scalar, Number, Numeric};
pub use operators::{binary, unary};
pub use types::{Struct, Type};

use naga::Scalar;
use std::rc::Rc;

#[derive(Clone)]
pub enum Value {
    Numeric(Numeric),
    /// The length, and the elements. An array of zeros keeps only one.
    Array(u64, Rc<[Value]>),
    Struct(Rc<Struct>, Rc<[Value]>),
    /// What `modf` or `frexp` gives. Its type has no name, so only a call can stand for it.
    Split {
        function: &'static str,
        parts: [(&'static str, Numeric); 2],
    },
}

#[derive(Clone)]
pub struct Constant {
    pub value: Option<Value>,
    /// No less than the numbers in it, if it is an array or a struct.
    pub numbers: u64,
}

impl Constant {
    pub fn small(value: Option<Value>) -> Self {
        Self { value, numbers: 1 }
    }

    pub fn numeric(&self) -> Option<&Numeric> {
        self.value.as_ref()?.numeric()
    }

    /// As a declaration with this type holds it.
    pub fn with(self, ty: Option<Type>) -> Self {
        match ty {
            Some(ty) => Self { value: self.value.and_then(|value| ty.coerce(&value)), ..self },
            None => self,
        }
    }

    /// With i32 and f32 in place of abstract numbers.
    pub fn concrete(&self) -> Self {
        self.part(|value| match value.scalar() {
            Some(Scalar::ABSTRACT_INT) => value.coerce(Scalar::I32),
            Some(Scalar::ABSTRACT_FLOAT) => value.coerce(Scalar::F32),
            _ => Some(value.clone()),
        })
    }

    pub fn part(&self, select: impl FnOnce(&Value) -> Option<Value>) -> Self {
        let value = self.value.as_ref().and_then(select);
        Self { numbers: value.as_ref().map_or(self.numbers, Value::numbers), value }
    }
}

/// The result of a built-in function.
pub fn call(name: &str, template: Option<Type>, arguments: &[&Constant]) -> Option<Value> {
    let arguments: Vec<_> = arguments.iter().map(|each| each.numeric()).collect::<Option<_>>()?;
    match (name, template, &arguments[..]) {
        ("bitcast", Some(ty), [value]) => packing::bitcast(value, &ty).map(Value::Numeric),
        (_, Some(_), _) => None,
        ("modf" | "frexp", _, [value]) => functions::split(name, value),
        (_, _, [value]) if name.contains("pack") => packing::call(name, value).map(Value::Numeric),
        _ => functions::call(name, &arguments).map(Value::Numeric),
    }
}

impl Value {
    fn numeric(&self) -> Option<&Numeric> {
        if let Self::Numeric(numeric) = self {
            Some(numeric)
        } else {
            None
        }
    }

    fn numbers(&self) -> u64 {
        match self {
            Self::Numeric(numeric) => numeric.items.len() as u64,
            Self::Array(length, elements) => length * elements[0].numbers(),
            Self::Struct(ty, _) => ty.measure.numbers,
            Self::Split { .. } => 1,
        }
    }

    /// The type of its numbers, unless they are in a struct.
    fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Array(_, elements) => elements[0].scalar(),
            other => Some(other.numeric()?.scalar),
        }
    }

    fn coerce(&self, scalar: Scalar) -> Option<Self> {
        match self {
            _ if self.scalar() == Some(scalar) => Some(self.clone()),
            Self::Array(length, elements) => {
                let elements: Option<_> = elements.iter().map(|each| each.coerce(scalar)).collect();
                Some(Self::Array(*length, elements?))
            }
            other => other.numeric()?.coerce(scalar).map(Self::Numeric),
        }
    }

    pub fn element(&self, index: u64) -> Option<Self> {
        match self {
            Self::Array(length, elements) if index < *length => {
                elements.get(index as usize).or(elements.first()).cloned()
            }
            other => other.numeric()?.element(index as usize).map(Self::Numeric),
        }
    }

    pub fn member(&self, name: &str) -> Option<Self> {
        match self {
            Self::Struct(ty, members) => {
                members.get(ty.members.iter().position(|member| member.0 == name)?).cloned()
            }
            Self::Split { parts, .. } => {
                parts.iter().find(|part| part.0 == name).map(|part| Self::Numeric(part.1.clone()))
            }
            other => other.numeric()?.swizzle(name).map(Self::Numeric),
        }
    }

    /// Text that naga reads as this value. Arrays and structs stay as the user wrote them. Not all
    /// that `modf` and `frexp` give for an abstract float is their result for some f32, so their
    /// call only has the right type, and `passes::lenience` puts `concrete_parts` in its place.
    pub fn literal(&self) -> Option<String> {
        match self {
            Self::Split { function, parts: [(_, fract), (_, other)] } => {
                // naga says so if a part is too large.
                let argument = other.concrete().and(fract.concrete()).unwrap_or(other.clone());
                Some(format!("{function}({argument})"))
            }
            other => other.numeric().map(Numeric::to_string),
        }
    }

    pub fn concrete_parts(&self) -> Option<[Numeric; 2]> {
        let Self::Split { parts: [(_, first), (_, second)], .. } = self else { return None };
        Some([first.concrete()?, second.concrete()?])
    }
}
