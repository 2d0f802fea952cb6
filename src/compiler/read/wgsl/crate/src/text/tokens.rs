//! Splits WGSL that has no comments into tokens. What is not WGSL is left for naga to refuse.

use crate::failure::Result;
use crate::limits;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Number,
    /// The `<` and `>` of a template list.
    Open,
    Close,
    Other,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// 1 for a bracket of any kind that opens, and -1 for one that closes.
    pub fn nesting(&self) -> i32 {
        match (self.kind, self.text) {
            (Kind::Open, _) | (_, "(" | "[" | "{") => 1,
            (Kind::Close, _) | (_, ")" | "]" | "}") => -1,
            _ => 0,
        }
    }
}

pub fn range(tokens: &[Token]) -> Range<usize> {
    tokens.first().map_or(0, |first| first.at)..tokens.last().map_or(0, Token::end)
}

/// The tokens from the bracket that starts `tokens` to the one that closes it.
pub fn bracketed<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 0;
    let last = tokens.iter().position(|token| {
        depth += token.nesting();
        depth <= 0
    });
    &tokens[..last.map_or(tokens.len(), |last| last + 1)]
}

/// The parts between the commas of a bracketed list.
pub fn items<'t, 'a>(list: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut depth = 0;
    let inside = list.get(1..list.len().saturating_sub(1)).unwrap_or_default();
    let parts = inside.split(|token| {
        depth += token.nesting();
        depth == 0 && token.text == ","
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// The bracketed arguments of the attribute `name`, and the whole of that attribute.
pub fn attribute<'t, 'a>(tokens: &'t [Token<'a>], name: &str) -> Option<[&'t [Token<'a>]; 2]> {
    let start = tokens.windows(3).position(|w| w[0].text == "@" && w[1].text == name)?;
    let arguments = bracketed(&tokens[start + 2..]);
    Some([arguments, &tokens[start..start + 2 + arguments.len()]])
}

pub fn tokens(text: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens: Vec<Token> = Vec::new();
    // As in the specification's "template list discovery": each `<` that may open a list, and
    // how many round and square brackets are open there.
    let mut candidates: Vec<(usize, usize)> = Vec::new();
    let mut depth = 0;
    let mut rest = text.trim_start_matches(is_blank);
    while !rest.is_empty() {
        let at = text.len() - rest.len();
        if tokens.len() == limits::TOKENS {
            return Err(limits::past(limits::TOKENS, "names, numbers and signs in a shader").at(at));
        }
        let (mut kind, mut length) = next(rest);
        match &rest[..length] {
            sign if sign.starts_with('>') && candidates.last().is_some_and(|c| c.1 == depth) => {
                (kind, length) = (Kind::Close, 1);
                candidates.pop().into_iter().for_each(|(open, _)| tokens[open].kind = Kind::Open);
            }
            "<" if tokens.last().is_some_and(|last| last.kind == Kind::Word) => {
                candidates.push((tokens.len(), depth));
            }
            // In `a--b` these are two signs.
            "--" if rest[2..]
                .trim_start()
                .starts_with(|c| is_word(c) || matches!(c, '(' | '.')) =>
            {
                length = 1
            }
            "(" | "[" => depth += 1,
            sign @ (")" | "]" | "&&" | "||") => {
                candidates.truncate(candidates.partition_point(|c| c.1 < depth));
                depth = depth.saturating_sub(usize::from(sign.len() == 1));
            }
            "=" | ";" | "{" | ":" => (candidates, depth) = (Vec::new(), 0),
            _ => {}
        }
        tokens.push(Token { kind, text: &rest[..length], at });
        rest = rest[length..].trim_start_matches(is_blank);
    }
    Ok(tokens)
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200e}' | '\u{200f}')
}

pub fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !(c.is_ascii() || is_blank(c))
}

/// The kind and length of the token that starts `text`.
fn next(text: &str) -> (Kind, usize) {
    const SIGNS: [&str; 21] = [
        "<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "->", "+=", "-=",
        "*=", "/=", "%=", "&=", "|=", "^=",
    ];
    if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        let exponent = if text.starts_with("0x") || text.starts_with("0X") { 'p' } else { 'e' };
        let mut last = ' ';
        let end = text.find(|c: char| {
            let after_exponent = std::mem::replace(&mut last, c).to_ascii_lowercase() == exponent;
            !(is_word(c) || c == '.' || (after_exponent && matches!(c, '+' | '-')))
        });
        (Kind::Number, end.unwrap_or(text.len()))
    } else if text.starts_with(is_word) {
        (Kind::Word, text.find(|c| !is_word(c)).unwrap_or(text.len()))
    } else if let Some(string) = text.strip_prefix('"') {
        let mut escaped = false;
        let end = string.find(|c| {
            let ends = c == '"' && !escaped;
            escaped = c == '\\' && !escaped;
            ends
        });
        (Kind::Other, end.map_or(1, |end| end + 2))
    } else {
        (Kind::Other, SIGNS.iter().find(|sign| text.starts_with(**sign)).map_or(1, |s| s.len()))
    }
}
