//! Respells valid WGSL that naga would refuse or misread, and keeps the way back to the original.

pub mod declarations;
mod directives;
mod expressions;
mod linear_indexing;
mod reader;
pub mod tokens;

use crate::constants::Numeric;
use crate::failure::{Failure, Result};
use naga::Span;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

/// What the host chose for one kernel.
pub struct Choices<'a> {
    pub entry: &'a str,
    /// Each override's type, and the bits of its value if the host set one.
    pub overrides: HashMap<&'a str, (naga::Scalar, Option<u64>)>,
}

struct Edit {
    range: Range<usize>,
    text: String,
}

impl Edit {
    fn replace(range: Range<usize>, text: impl Into<String>) -> Self {
        Self { range, text: text.into() }
    }

    fn insert(at: usize, text: impl Into<String>) -> Self {
        Self::replace(at..at, text)
    }
}

/// For each edit, its place in the old text and in the new.
type Moves = Vec<(Range<usize>, Range<usize>)>;

/// A part of `text` after the edits. One inside the range of another is dropped.
fn edited(text: &str, part: Range<usize>, edits: &mut [Edit]) -> (String, Moves) {
    edits.sort_by_key(|Edit { range, .. }| (range.start, !range.is_empty(), Reverse(range.end)));
    let (mut result, mut moves) = (String::new(), Moves::new());
    let mut copied = part.start;
    for edit in edits {
        if edit.range.start >= copied {
            result += &text[copied..edit.range.start];
            moves.push((edit.range.clone(), result.len()..result.len() + edit.text.len()));
            result += &edit.text;
            copied = edit.range.end;
        }
    }
    (result + &text[copied..part.end], moves)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    Usual,
    /// naga takes an alias for a type of its own, so that two arrays of one type may not match.
    /// Only its errors are better with them.
    WithAliases,
    /// See `doubles`.
    WithStandIns,
}

pub struct Source {
    pub original: String,
    /// What naga reads, and so what its spans point into.
    pub respelt: String,
    moves: Moves,
    /// Where `requires uniform_buffer_standard_layout` stands.
    pub standard_layout: Option<usize>,
    /// Where assignments to swizzles start in `original`. `passes::lenience` completes them.
    pub swizzle_stores: Vec<usize>,
    /// The members of each constant result of `modf` or `frexp`, by its place in `original`.
    pub splits: HashMap<Range<usize>, [Numeric; 2]>,
    /// Where `original` names an array type whose length depends on an override.
    pub override_arrays: Vec<Range<usize>>,
    /// The function that each stand-in of `doubles` replaces, by its place in `original`.
    pub stand_ins: HashMap<usize, naga::MathFunction>,
    pub has_choices: bool,
}

impl Source {
    /// With `choices`, the overrides become constants, and what the entry point does not use goes.
    pub fn new(original: &str, choices: Option<&Choices>, spelling: Spelling) -> Result<Self> {
        let tokens = tokens::tokens(original)?;
        let (required, mut edits, body) = directives::respell(&tokens, original.len())?;
        let declarations = declarations::split(body);
        let order = declarations::in_order_of_use(&declarations, choices.map(|each| each.entry));
        let mut unused = vec![true; declarations.len()];
        let mut reader = reader::Reader::new(
            original,
            &declarations,
            choices,
            spelling,
            required.swizzle_assignment,
        );
        for index in order {
            reader.declaration(&declarations[index])?;
            unused[index] = false;
        }
        let unused = declarations.iter().zip(unused).filter(|(_, unused)| *unused);
        edits.extend(unused.map(|(each, _)| Edit::replace(tokens::range(each.tokens), "")));
        edits.extend(linear_indexing::respell(&declarations, original));
        edits.append(&mut reader.edits);

        let (respelt, moves) = edited(original, 0..original.len(), &mut edits);
        reader.swizzle_stores.sort();
        Ok(Self {
            original: original.into(),
            respelt,
            moves,
            standard_layout: required.standard_layout,
            swizzle_stores: reader.swizzle_stores,
            splits: reader.splits,
            override_arrays: reader.override_arrays,
            stand_ins: reader.stand_ins.unwrap_or_default(),
            has_choices: choices.is_some(),
        })
    }

    /// The part of `original` that a span came from.
    pub fn range(&self, span: Span) -> Option<Range<usize>> {
        let Range { start, end } = span.to_range()?;
        // Both ends are mapped by a byte inside the span.
        let source_of = |byte: usize| {
            let earlier = self.moves.partition_point(|(_, new)| new.start <= byte);
            match self.moves[..earlier].last() {
                Some((old, new)) if byte < new.end => old.clone(),
                Some((old, new)) => old.end + byte - new.end..old.end + byte - new.end + 1,
                None => byte..byte + 1,
            }
        };
        let (start, end) = (source_of(start).start, source_of(end.max(start + 1) - 1).end);
        Some(start.min(self.original.len())..end.min(self.original.len()))
    }

    pub fn offset(&self, span: Span) -> Option<usize> {
        self.range(span).map(|range| range.start)
    }

    pub fn failure(&self, span: Span, message: impl Into<String>) -> Failure {
        Failure::new(message).at(self.offset(span))
    }
}
