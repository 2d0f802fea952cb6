//! Reads expressions, and writes the value of each constant one in its place. naga lacks many
//! built-in functions and all 64-bit arithmetic in constants, and misreads some nested vectors.

use super::reader::{Meaning, Reader};
use super::tokens::{is_word, Kind};
use super::Edit;
use crate::constants::{self, Constant, Numeric, Type, Value};
use crate::failure::{Failure, Result};
use crate::{doubles, explain, limits};

impl Meaning {
    pub fn into_type(self) -> Type {
        if let Self::Type(ty) = self {
            ty
        } else {
            Type::Other
        }
    }

    fn constant(&self) -> Option<&Constant> {
        if let Self::Constant(constant) = self {
            Some(constant)
        } else {
            None
        }
    }

    pub fn index(&self) -> Option<u64> {
        self.constant()?.numeric()?.index()
    }
}

fn numeric(value: Option<Numeric>) -> Meaning {
    Meaning::Constant(Constant::small(value.map(Value::Numeric)))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word(c)).filter(|word| !word.is_empty())
}

fn precedence(operator: &str) -> Option<usize> {
    const LEVELS: [&[&str]; 10] = [
        &["||"],
        &["&&"],
        &["|"],
        &["^"],
        &["&"],
        &["==", "!="],
        &["<", ">", "<=", ">="],
        &["<<", ">>"],
        &["+", "-"],
        &["*", "/", "%"],
    ];
    LEVELS.iter().position(|level| level.contains(&operator))
}

/// The state before an expression. Writing its value undoes what its parts did.
#[derive(Clone, Copy)]
struct Start {
    at: usize,
    edits: usize,
    copied: u64,
    overrides_read: usize,
}

impl Reader<'_, '_> {
    pub(super) fn starts_expression(&self) -> bool {
        let token = self.peek();
        matches!(token.kind, Kind::Word | Kind::Number)
            || matches!(token.text, "(" | "-" | "!" | "~" | "*" | "&")
    }

    pub(super) fn expression(&mut self) -> Result<Meaning> {
        let at = self.peek().at;
        let meaning = self.operators(0)?;
        if self.copied > limits::COPIED_NUMBERS {
            let what = "numbers in the constant arrays and structs that a shader mentions, each \
                        mention counted. Put the table in a buffer.";
            return Err(limits::past(limits::COPIED_NUMBERS, what).at(at));
        }
        Ok(meaning)
    }

    /// Reads a list whose opening bracket is taken.
    pub(super) fn arguments(&mut self) -> Result<Vec<Meaning>> {
        let mut arguments = Vec::new();
        while self.peek().nesting() >= 0 {
            if self.peek().text.starts_with('"') {
                self.take();
            }
            arguments.push(self.expression()?);
            if !self.skip(",") {
                break;
            }
        }
        if self.peek().text == ")" || self.peek().kind == Kind::Close {
            self.take();
        } else {
            // A syntax error, which must not be folded away.
            arguments.push(Meaning::Other);
        }
        Ok(arguments)
    }

    fn start(&self) -> Start {
        let Self { copied, overrides_read, .. } = *self;
        Start { at: self.peek().at, edits: self.edits.len(), copied, overrides_read }
    }

    /// What depends on an override is never abstract, even once the override is a constant.
    fn settled(&self, start: Start, constant: &Constant) -> Constant {
        if self.overrides_read > start.overrides_read {
            constant.concrete()
        } else {
            constant.clone()
        }
    }

    fn fold(&mut self, start: Start, meaning: Meaning) -> Meaning {
        let value = meaning.constant().and_then(|constant| constant.value.as_ref());
        let Some(text) = value.and_then(Value::literal) else { return meaning };
        // The user may have given `vec3` or the like another meaning.
        if !words(&text).any(|word| self.declared(word).is_some()) {
            self.edits.truncate(start.edits);
            self.edits.push(Edit::replace(start.at..self.end, format!(" {text} ")));
            self.copied = start.copied;
            let parts = value.and_then(Value::concrete_parts);
            self.splits.extend(parts.map(|parts| (start.at..self.end, parts)));
        }
        meaning
    }

    fn operators(&mut self, lowest: usize) -> Result<Meaning> {
        let start = self.start();
        let mut left = self.operand()?;
        loop {
            let sign = self.peek();
            let level = precedence(sign.text).filter(|_| sign.kind == Kind::Other);
            let Some(level) = level.filter(|level| *level >= lowest) else { return Ok(left) };
            let (left_end, left_edits) = (self.end, self.edits.len());
            self.take();
            let right = self.operators(level + 1)?;
            let (Some(a), Some(b)) = (left.constant(), right.constant()) else {
                left = Meaning::Other;
                continue;
            };
            let a = if matches!(sign.text, "<<" | ">>") { &self.settled(start, a) } else { a };
            let (a, b) = (a.numeric(), b.numeric());
            let texts =
                [start.at..sign.at, sign.end()..self.end].map(|side| self.text[side].trim());
            if let Some(message) =
                a.zip(b).and_then(|(a, b)| explain::constants(a, sign.text, b, texts))
            {
                return Err(Failure::new(message).at(sign.at));
            }
            let result = a.and_then(|a| constants::binary(a, sign.text, b));
            if let (None, Some(a), "<<" | ">>") = (&result, a, sign.text) {
                // naga must find the fault in a shift of this type.
                self.edits.drain(start.edits..left_edits);
                self.edits.push(Edit::replace(start.at..left_end, format!(" {a} ")));
            }
            left = self.fold(start, numeric(result));
        }
    }

    fn operand(&mut self) -> Result<Meaning> {
        let start = self.start();
        if self.nesting == limits::NESTING {
            let what = "nested brackets, template lists and signs";
            return Err(limits::past(limits::NESTING, what).at(start.at));
        }
        if !self.starts_expression() {
            return Ok(Meaning::Other);
        }
        self.nesting += 1;
        let token = self.take();
        let meaning = match (token.kind, token.text) {
            (Kind::Number, text) | (_, text @ ("true" | "false")) => numeric(Numeric::parse(text)),
            (Kind::Word, name) => self.name(name, start).map_err(|error| error.at(start.at))?,
            (_, "(") => {
                Some(self.expression()?).filter(|_| self.skip(")")).unwrap_or(Meaning::Other)
            }
            (_, sign) => match self.operand()? {
                Meaning::Constant(value) if !matches!(sign, "*" | "&") => self
                    .fold(start, numeric(value.numeric().and_then(|n| constants::unary(sign, n)))),
                _ => Meaning::Other,
            },
        };
        let meaning = self.parts(meaning, start);
        self.nesting -= 1;
        meaning
    }

    /// Applies any indices and members that follow.
    fn parts(&mut self, mut whole: Meaning, start: Start) -> Result<Meaning> {
        loop {
            let part = if self.skip(".") {
                let name = self.take().text;
                whole.constant().map(|whole| whole.part(|value| value.member(name)))
            } else if self.skip("[") {
                let index = self.expression()?;
                let is_constant = self.skip("]") && index.constant().is_some();
                let whole = whole.constant().filter(|_| is_constant);
                let part = whole.map(|whole| whole.part(|value| value.element(index.index()?)));
                part.map(|part| self.settled(start, &part))
            } else {
                return Ok(whole);
            };
            whole = self.fold(start, part.map_or(Meaning::Other, Meaning::Constant));
        }
    }

    fn give_stand_in(&mut self, name: &str, at: usize) {
        let Some((function, others)) = doubles::stand_ins(name) else { return };
        let other = others.into_iter().find(|other| self.declared(other).is_none());
        if let Some((all, other)) = self.stand_ins.as_mut().zip(other) {
            all.insert(at, function);
            self.edits.push(Edit::replace(at..at + name.len(), other));
        }
    }

    /// A name that is taken, with its template list and its arguments.
    fn name(&mut self, name: &str, start: Start) -> Result<Meaning> {
        let mut template = Vec::new();
        if self.peek().kind == Kind::Open {
            self.take();
            template = self.arguments()?;
        }
        self.overrides_read += usize::from(self.is_override(name));
        let declared = self.declared(name).cloned();
        let is_declared = declared.is_some();
        let first = template.first().cloned().map(Meaning::into_type);
        let meaning = match declared {
            Some(meaning) if template.is_empty() => meaning,
            Some(_) => Meaning::Other,
            None => Type::named(name, first.clone(), template.get(1).and_then(Meaning::index))
                .map_or(Meaning::Other, Meaning::Type),
        };
        if let Meaning::Type(ty) = &meaning {
            ty.check_limits()?;
            let is_array = matches!(ty, Type::Array { .. }) && self.peek().text != ":";
            if is_array && self.overrides_read > start.overrides_read {
                self.override_arrays.push(start.at..self.end);
            }
            let is_seen = |text: &&String| words(text).all(|word| self.local(word).is_none());
            // A member or a parameter may be named like a type.
            if let Some(text) = self.alias(name).filter(is_seen).filter(|_| self.peek().text != ":")
            {
                self.edits.push(Edit::replace(start.at..self.end, text));
            }
        }
        if self.skip("(") {
            let arguments = self.arguments()?;
            let arguments: Option<Vec<_>> = arguments.iter().map(Meaning::constant).collect();
            let result = match (meaning, arguments) {
                (Meaning::Type(ty), Some(arguments)) => Some(ty.construct(&arguments)?),
                (_, Some(arguments)) if !is_declared => {
                    let result = Constant::small(constants::call(name, first, &arguments));
                    Some(self.settled(start, &result))
                }
                (Meaning::Other, None) if !is_declared && self.is_in_function() => {
                    self.give_stand_in(name, start.at);
                    None
                }
                _ => None,
            };
            return Ok(self.fold(start, result.map_or(Meaning::Other, Meaning::Constant)));
        }
        if let Meaning::Constant(constant) = &meaning {
            self.copied += constant.numbers;
            let next = self.peek().text;
            // Its declaration is gone. A parameter may be named like it.
            let is_split = matches!(constant.value, Some(Value::Split { .. })) && next != ":";
            // Given `let a = b`, naga no longer takes a local `b` for a constant.
            if (is_split || self.local(name).is_some()) && !matches!(next, "." | "[") {
                return Ok(self.fold(start, meaning));
            }
        }
        Ok(meaning)
    }
}
