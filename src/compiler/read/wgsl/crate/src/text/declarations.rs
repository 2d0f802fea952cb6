//! The declarations at the top level, and which of them mention which.

use super::tokens::{bracketed, Kind, Token};
use std::collections::HashMap;

pub struct Declaration<'t, 'a> {
    pub keyword: &'a str,
    pub name: &'a str,
    /// All of it, from its attributes on.
    pub tokens: &'t [Token<'a>],
    /// From the keyword on.
    pub proper: &'t [Token<'a>],
}

impl<'t, 'a> Declaration<'t, 'a> {
    pub fn attributes(&self) -> &'t [Token<'a>] {
        &self.tokens[..self.tokens.len() - self.proper.len()]
    }

    /// A struct's members or a function's parameters, in their brackets.
    pub fn list(&self) -> &'t [Token<'a>] {
        bracketed(self.proper.get(2..).unwrap_or_default())
    }
}

/// The name of a member or a parameter.
pub fn name_of<'a>(field: &[Token<'a>]) -> Option<Token<'a>> {
    field.windows(2).find(|two| two[1].text == ":").map(|two| two[0])
}

pub fn split<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<Declaration<'t, 'a>> {
    let mut depth = 0;
    let parts = tokens.split_inclusive(|token| {
        depth += i32::from(token.text == "{") - i32::from(token.text == "}");
        depth <= 0 && matches!(token.text, ";" | "}")
    });
    let declarations = parts.map(|tokens| {
        let mut proper = tokens;
        while let [Token { text: "@", .. }, _, rest @ ..] = proper {
            let has_arguments = rest.first().is_some_and(|token| token.text == "(");
            proper = &rest[if has_arguments { bracketed(rest).len() } else { 0 }..];
        }
        let keyword = proper.first().map_or("", |token| token.text);
        let name = match proper.get(1) {
            Some(token) if token.kind == Kind::Open => {
                proper.get(1 + bracketed(&proper[1..]).len())
            }
            token => token.filter(|_| keyword != "const_assert"),
        };
        Declaration { keyword, name: name.map_or("", |token| token.text), tokens, proper }
    });
    declarations.collect()
}

/// Positions in `declarations`, each after those that it mentions: all, or what `entry` reaches.
pub fn in_order_of_use(declarations: &[Declaration], entry: Option<&str>) -> Vec<usize> {
    let named = declarations.iter().enumerate().map(|(index, each)| (each.name, index));
    let positions: HashMap<&str, usize> = named.collect();
    let roots = (0..declarations.len()).rev();
    let roots = roots.filter(|&index| entry.is_none_or(|entry| declarations[index].name == entry));
    // A chain can be as long as the file, so this does not recurse.
    let mut stack: Vec<_> = roots.map(|index| (index, false)).collect();
    let mut seen = vec![false; declarations.len()];
    let mut order = Vec::new();
    while let Some((index, ready)) = stack.pop() {
        if ready {
            order.push(index);
        } else if !std::mem::replace(&mut seen[index], true) {
            stack.push((index, true));
            let Declaration { keyword, tokens, .. } = declarations[index];
            let mentions = tokens.windows(3).filter(|three| {
                let names_a_member = keyword == "struct" && three[2].text == ":";
                three[1].kind == Kind::Word
                    && !matches!(three[0].text, "." | "@")
                    && !names_a_member
            });
            let mentioned = mentions.filter_map(|three| positions.get(three[1].text));
            stack.extend(mentioned.map(|&index| (index, false)));
        }
    }
    order
}
