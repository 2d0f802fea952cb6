//! What naga's validator finds in a function.

use super::operators::{mismatch, sign, Operand};
use super::{a, convert, fallback, name};
use crate::failure::Failure;
use crate::passes::operands::{for_each_statement, of_expression, of_statement};
use crate::text::tokens::{range, tokens, Kind};
use crate::text::Source;
use naga::common::wgsl::TryToWgsl;
use naga::front::Typifier;
use naga::proc::TypeResolution;
use naga::valid::{
    CallError, ComposeError, ExpressionError, FunctionError, LiteralError, SubgroupError,
    WidthError,
};
use naga::{
    Expression, Function, Handle, ImageDimension, Module, Span, Statement, Type, TypeInner,
};

type Value = Handle<Expression>;

/// A function that has a fault, and the types of its expressions up to there.
pub struct Scene<'a> {
    pub module: &'a Module,
    pub function: &'a Function,
    pub types: Typifier,
    pub source: &'a Source,
}

pub fn argument_count(callee: &Function, given: usize) -> String {
    let (name, due) = (callee.name.as_deref().unwrap_or_default(), callee.arguments.len());
    format!(
        "`{name}` takes {due} argument{}, but is given {given}",
        if due == 1 { "" } else { "s" }
    )
}

impl Scene<'_> {
    fn inner(&self, value: Value) -> &TypeInner {
        self.types.get(value, &self.module.types)
    }

    /// The type of a value, or of the variable that it points to, after "a" or "an".
    fn a(&self, value: Value) -> String {
        a(&name(
            self.module,
            &self.inner(value).pointer_base_type().unwrap_or(self.types[value].clone()),
        ))
    }

    fn a_type(&self, ty: Handle<Type>) -> String {
        a(&name(self.module, &TypeResolution::Handle(ty)))
    }

    /// The span of the first statement that suits.
    fn statement(&self, suits: impl Fn(&mut Statement) -> bool) -> Option<Span> {
        let mut found = None;
        for_each_statement(&mut self.function.body.clone(), &mut |statement, span| {
            found = found.or(Some(*span).filter(|span| span.is_defined() && suits(statement)));
        });
        found
    }

    /// Where `value` is used. Its own span may be that of a declaration, or missing.
    fn use_of(&self, value: Value) -> Option<usize> {
        let span =
            self.statement(|statement| of_statement(statement).contains(&&mut value.clone()));
        self.source.offset(span.unwrap_or(self.function.expressions.get_span(value)))
    }

    /// The place of the operator `sign` in `span`, and the text on each side of it.
    fn split(&self, span: Span, sign: &str) -> Option<(usize, [&str; 2])> {
        let whole = self.source.range(span)?;
        let text = self.source.original.get(whole.clone())?;
        let tokens = tokens(text).ok()?;
        let tokens = tokens.split(|token| token.text == ";").next()?;
        let mut depth = 0;
        let outer = tokens.windows(2).enumerate().filter(|(_, two)| {
            depth += two[0].nesting();
            depth == 0 && (two[0].kind != Kind::Other || two[0].nesting() < 0)
        });
        let outer: Vec<_> = outer.map(|(index, _)| index + 1).collect();
        let assigns =
            outer.iter().find(|&&index| tokens[index].text.strip_suffix('=') == Some(sign));
        let assigns = assigns.filter(|_| !matches!(sign, "<" | ">"));
        let index = *assigns.or(outer.iter().rfind(|&&index| tokens[index].text == sign))?;
        let sides = [&tokens[..index], &tokens[index + 1..]].map(|side| &text[range(side)]);
        Some((whole.start + tokens[index].at, sides))
    }

    fn binary(&self, value: Value) -> Option<Failure> {
        let expressions = &self.function.expressions;
        let Expression::Binary { op, left, right } = expressions[value] else { return None };
        let split = self.split(expressions.get_span(value), sign(op));
        let (span, span_of) = (expressions.get_span(value), |value| expressions.get_span(value));
        let operand = |mut value: Value, side: usize| {
            // `passes::lenience` hides some operands, and naga widens a scalar that meets a vector.
            if let Expression::As { expr, .. } = expressions[value] {
                value = if span_of(value) == span { expr } else { value };
            }
            if let Expression::Splat { value: scalar, .. } = expressions[value] {
                value = if span_of(value) == span_of(scalar) { scalar } else { value };
            }
            let numbers = self.inner(value).vector_size_and_scalar();
            Operand {
                ty: name(self.module, &self.types[value]),
                numbers: numbers
                    .map(|(size, scalar)| (size.map_or(1, |size| size as usize), scalar)),
                text: split.map(|(_, sides)| sides[side]),
            }
        };
        let message = mismatch(&operand(left, 0), sign(op), &operand(right, 1));
        Some(
            Failure::new(message)
                .at(split.map(|(at, _)| at))
                .at(self.source.offset(expressions.get_span(value))),
        )
    }

    /// For an expression that has no type at all.
    pub fn untyped(&self, value: Value) -> Failure {
        let message = match self.function.expressions[value] {
            Expression::Access { base, .. } | Expression::AccessIndex { base, .. } => {
                self.bad_index(base)
            }
            _ => "WGSL does not allow this with these types".into(),
        };
        self.binary(value).unwrap_or_else(|| {
            self.source.failure(self.function.expressions.get_span(value), message)
        })
    }

    fn bad_index(&self, base: Value) -> String {
        let pointee = self.inner(base).pointer_base_type();
        match pointee.as_ref().map_or(self.inner(base), |ty| ty.inner_with(&self.module.types)) {
            TypeInner::Array { .. } | TypeInner::Vector { .. } | TypeInner::Matrix { .. } => {
                format!("this index is outside {}", self.a(base))
            }
            _ => format!("{} cannot be indexed", self.a(base)),
        }
    }

    fn expression(&self, value: Value, error: &ExpressionError) -> Failure {
        use ExpressionError as E;
        let expressions = &self.function.expressions;
        let message = match *error {
            // A number without a suffix keeps its abstract type where it suits nothing.
            E::Literal(LiteralError::Width(WidthError::Abstract)) => {
                let mut operand = value;
                for (user, expression) in expressions.iter().skip(value.index()) {
                    if of_expression(&mut expression.clone()).contains(&&mut operand.clone()) {
                        match self.binary(user) {
                            Some(failure) => return failure,
                            None => operand = user,
                        }
                    }
                }
                if self.statement(|each| matches!(*each, Statement::Return { value } if value == Some(operand))).is_some() {
                    let error = FunctionError::InvalidReturnType { expression: Some(operand), expected_ty: None };
                    return self.explain(&error, None);
                }
                "this number does not suit the type that is needed here".into()
            }
            E::InvalidBinaryOperandTypes { .. } => return self.untyped(value),
            E::InvalidBaseType(base) | E::IndexOutOfBounds(base, _) | E::NegativeIndex(base) => {
                self.bad_index(base)
            }
            E::InvalidIndexType(index) => {
                let is_scalar = matches!(self.inner(index), TypeInner::Scalar(_));
                let advice =
                    if is_scalar { format!(". {}", convert(None, "u32")) } else { String::new() };
                format!("an index must be an integer, but this is {}{advice}", self.a(index))
            }
            E::InvalidArrayType(array) if self.inner(array).pointer_space().is_some() => {
                format!(
                    "arrayLength takes an array with no fixed length, but this is {}",
                    self.a(array)
                )
            }
            E::InvalidArrayType(_) => "arrayLength takes a pointer. Put & before the array.".into(),
            E::InvalidPointerType(pointer) => format!(
                "{} cannot be read as a whole. Index it, or point to it with &.",
                self.a(pointer)
            ),
            E::Compose(ref error) => match expressions[value] {
                Expression::Compose { ty, .. } => constructor(self.module, ty, error),
                _ => fallback(error),
            },
            E::SelectValuesTypeMismatch { .. } | E::SelectConditionNotABool { .. } => {
                let operands: Vec<_> = of_expression(&mut expressions[value].clone())
                    .into_iter()
                    .map(|each| self.a(*each))
                    .collect();
                format!(
                    "select takes two values of one type and then a bool, or a vector of bool of their size, but is given {}, {} and {}",
                    operands[2], operands[1], operands[0]
                )
            }
            E::InvalidBooleanVector(argument) => {
                format!("all and any take a vector of bool, but this is {}", self.a(argument))
            }
            E::InvalidArgumentType(function, position, argument) => {
                format!(
                    "{} cannot take {} as argument {}",
                    function.to_wgsl_for_diagnostics(),
                    self.a(argument),
                    position + 1
                )
            }
            E::ShiftAmountTooLarge { .. } => {
                "a constant shift must be by less than the width of the type".into()
            }
            _ => self.texture(error),
        };
        self.source.failure(expressions.get_span(value), message).at(self.use_of(value))
    }

    fn texture(&self, error: &ExpressionError) -> String {
        use ExpressionError as E;
        match *error {
            E::InvalidImageCoordinateType(dimension, coordinate) => {
                let due = match dimension {
                    ImageDimension::D1 => "one number",
                    ImageDimension::D2 => "a vec2",
                    _ => "a vec3",
                };
                format!("this texture's coordinates are {due}, of integers to load or store and of f32 to sample, but this is {}", self.a(coordinate))
            }
            E::InvalidImageArrayIndexType(index) | E::InvalidImageOtherIndexType(index) => {
                format!("a layer or a level must be an integer, but this is {}", self.a(index))
            }
            E::InvalidImageClass(_)
            | E::InvalidImageFormat(_)
            | E::InvalidImageStorageAccess(_)
            | E::ComparisonSamplingMismatch { .. } => {
                "this function does not take a texture of this type".into()
            }
            E::ExpectedImageType(ty) => {
                format!("a texture is needed here, but this is {}", self.a_type(ty))
            }
            E::ExpectedSamplerType(ty) => {
                format!("a sampler is needed here, but this is {}", self.a_type(ty))
            }
            E::ExpectedGlobalVariable => "a texture or a sampler is needed here".into(),
            _ => fallback(error),
        }
    }

    /// `marked` is the last place that naga gives.
    pub fn explain(&self, error: &FunctionError, marked: Option<usize>) -> Failure {
        use FunctionError as F;
        let own_name = self.function.name.as_deref().unwrap_or_default();
        let (message, value) = match *error {
            F::Expression { handle, ref source } => {
                return self.expression(handle, source).at(marked)
            }
            F::InvalidStoreTypes { pointer, value } => (
                format!("{} cannot be assigned to {}", self.a(value), self.a(pointer)),
                Some(value),
            ),
            F::InvalidStorePointer(target) => {
                let span = self.statement(
                    |each| matches!(*each, Statement::Store { pointer, .. } if pointer == target),
                );
                let message = "this cannot be written. A buffer needs var<storage, read_write>.";
                return Failure::new(message)
                    .at(span.and_then(|span| self.source.offset(span)))
                    .at(marked);
            }
            F::InvalidIfType(value) => {
                (format!("a condition must be a bool, but this is {}", self.a(value)), Some(value))
            }
            F::InvalidReturnType { expression: None, expected_ty: Some(ty) } => {
                (format!("`{own_name}` must return {} on every path", self.a_type(ty)), None)
            }
            F::InvalidReturnType { expression, .. } => (
                format!("`{own_name}` has no return type, so it cannot return a value"),
                expression,
            ),
            F::InvalidCall { function, error: CallError::ArgumentCount { seen, .. } } => {
                (argument_count(&self.module.functions[function], seen), None)
            }
            F::LocalVariable { handle, ref name, .. } => {
                let ty = self.a_type(self.function.local_variables[handle].ty);
                (format!("`{name}` is {ty}, which a variable in a function cannot hold"), None)
            }
            F::InvalidArgumentType { ref name, index } => {
                let ty = self.a_type(self.function.arguments[index].ty);
                (
                    format!("`{name}` is {ty}, which cannot be passed by value. Pass a pointer."),
                    None,
                )
            }
            F::ConflictingSwitchCase(_) => {
                ("two cases of this switch have the same value".into(), None)
            }
            F::InvalidImageStore(ref error) | F::InvalidImageAtomic(ref error) => {
                use ExpressionError as E;
                let value = match *error {
                    E::InvalidImageCoordinateType(_, value)
                    | E::InvalidImageArrayIndexType(value) => Some(value),
                    _ => None,
                };
                (self.texture(error), value)
            }
            F::InvalidStoreValue { actual, ref expected_ty, .. } => {
                let due = a(&name(self.module, &TypeResolution::Value(expected_ty.clone())));
                (format!("this texture stores {due}, but this is {}", self.a(actual)), Some(actual))
            }
            F::InvalidAtomic(_) => (
                "this atomic type does not offer this operation, or not with this value".into(),
                None,
            ),
            F::InvalidSubgroup(SubgroupError::InvalidOperand(value)) => (
                format!(
                    "this subgroup function cannot take {}, or its lane is no integer",
                    self.a(value)
                ),
                Some(value),
            ),
            F::InvalidSubgroup(SubgroupError::InvalidInvocationIdExprType(lane)) => (
                "the lane of a broadcast must be a constant. Use subgroupShuffle.".into(),
                Some(lane),
            ),
            _ => (fallback(error), None),
        };
        Failure::new(message).at(value.and_then(|value| self.use_of(value))).at(marked)
    }
}

pub fn constructor(module: &Module, ty: Handle<Type>, error: &ComposeError) -> String {
    let name = name(module, &TypeResolution::Handle(ty));
    match *error {
        ComposeError::ComponentCount { given, expected } => {
            format!("{name} takes {expected} components, but is given {given}")
        }
        ComposeError::ComponentType { index } => {
            format!("argument {} has the wrong type for {}", index + 1, a(&name))
        }
        ComposeError::Type(_) => format!("{name} has no constructor"),
    }
}
