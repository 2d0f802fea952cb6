//! Walks declarations and statements, to know what each name means where it is used. It passes
//! over all that it does not understand: naga reads the text next, and reports what is wrong.

use super::declarations::{name_of, Declaration};
use super::tokens::{attribute, bracketed, items, range, Kind, Token};
use super::{edited, Choices, Edit, Spelling};
use crate::constants::{Constant, Number, Numeric, Struct, Type, Value};
use crate::failure::Result;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

/// Of a name or an expression.
#[derive(Clone)]
pub enum Meaning {
    Constant(Constant),
    Type(Type),
    /// A variable, a function, or a value that only the running kernel knows.
    Other,
}

#[derive(Default)]
struct Scope<'a> {
    names: Vec<&'a str>,
    /// The header of a `for` has a scope, which ends with that of its body.
    is_header: bool,
}

pub struct Reader<'t, 'a> {
    pub(super) text: &'a str,
    /// What is left of the tokens being read, and where the last one taken ended.
    pub(super) rest: &'t [Token<'a>],
    pub(super) end: usize,
    pub(super) nesting: usize,
    /// The numbers in the constant arrays and structs that naga is left to copy.
    pub(super) copied: u64,
    /// How often an override has been mentioned so far.
    pub(super) overrides_read: usize,
    /// With the aliases that mention one.
    overrides: HashSet<&'a str>,
    globals: HashMap<&'a str, Meaning>,
    locals: HashMap<&'a str, Vec<Meaning>>,
    /// What each alias stands for, if they are to be written out.
    aliases: Option<HashMap<&'a str, String>>,
    /// If there are to be any.
    pub(super) stand_ins: Option<HashMap<usize, naga::MathFunction>>,
    scopes: Vec<Scope<'a>>,
    choices: Option<&'t Choices<'t>>,
    /// The names of all members, if assignments to swizzles are allowed.
    members: Option<HashSet<&'a str>>,
    pub(super) edits: Vec<Edit>,
    pub(super) swizzle_stores: Vec<usize>,
    pub(super) override_arrays: Vec<Range<usize>>,
    pub(super) splits: HashMap<Range<usize>, [Numeric; 2]>,
}

impl<'t, 'a> Reader<'t, 'a> {
    pub fn new(
        text: &'a str,
        declarations: &[Declaration<'t, 'a>],
        choices: Option<&'t Choices>,
        spelling: Spelling,
        swizzle_assignment: bool,
    ) -> Self {
        let structs = declarations.iter().filter(|each| each.keyword == "struct");
        let members = structs.flat_map(|each| items(each.list())).filter_map(name_of);
        let overrides = declarations.iter().filter(|each| each.keyword == "override");
        Self {
            text,
            rest: &[],
            end: 0,
            nesting: 0,
            copied: 0,
            overrides_read: 0,
            overrides: overrides.map(|each| each.name).collect(),
            globals: declarations.iter().map(|each| (each.name, Meaning::Other)).collect(),
            locals: HashMap::new(),
            aliases: (spelling != Spelling::WithAliases).then(HashMap::new),
            stand_ins: (spelling == Spelling::WithStandIns).then(HashMap::new),
            scopes: Vec::new(),
            choices,
            members: swizzle_assignment.then(|| members.map(|name| name.text).collect()),
            edits: Vec::new(),
            swizzle_stores: Vec::new(),
            override_arrays: Vec::new(),
            splits: HashMap::new(),
        }
    }

    pub(super) fn peek(&self) -> Token<'a> {
        self.rest.first().copied().unwrap_or(Token { kind: Kind::Other, text: "", at: self.end })
    }

    pub(super) fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        (self.rest, self.end) = (self.rest.get(1..).unwrap_or_default(), token.end());
        token
    }

    pub(super) fn skip(&mut self, text: &str) -> bool {
        self.peek().text == text && !self.take().text.is_empty()
    }

    /// What the user declared under this name.
    pub(super) fn declared(&self, name: &str) -> Option<&Meaning> {
        self.local(name).or_else(|| self.globals.get(name))
    }

    pub(super) fn local(&self, name: &str) -> Option<&Meaning> {
        self.locals.get(name)?.last()
    }

    pub(super) fn is_in_function(&self) -> bool {
        !self.scopes.is_empty()
    }

    pub(super) fn is_override(&self, name: &str) -> bool {
        self.overrides.contains(name) && self.local(name).is_none()
    }

    pub(super) fn alias(&self, name: &str) -> Option<&String> {
        self.aliases.as_ref()?.get(name)
    }

    fn bind(&mut self, name: &'a str, meaning: Meaning) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.names.push(name);
            self.locals.entry(name).or_default().push(meaning);
        } else {
            self.globals.insert(name, meaning);
        }
    }

    fn close_scope(&mut self) {
        for name in self.scopes.pop().unwrap_or_default().names {
            self.locals.entry(name).or_default().pop();
        }
    }

    pub fn declaration(&mut self, declaration: &Declaration<'t, 'a>) -> Result<()> {
        self.statements(declaration.attributes())?;
        self.rest = declaration.proper;
        match declaration.keyword {
            "struct" => self.structure(declaration),
            "fn" => self.function(declaration),
            "override" => self.overridable(declaration),
            "alias" => self.type_alias(declaration),
            _ => self.statements(declaration.proper),
        }
    }

    /// naga forgets `@align` once a struct is laid out, though the struct stays that aligned. So
    /// the attribute is written again on each member that holds such a struct.
    fn structure(&mut self, declaration: &Declaration<'t, 'a>) -> Result<()> {
        let mut result = Struct::default();
        for member in items(declaration.list()) {
            let Some(name) = name_of(member) else { continue };
            let mut alignment = None;
            if let Some([argument, _]) = attribute(member, "align") {
                self.rest = argument;
                alignment = self.expression()?.index();
            }
            let (before, after) = member.split_at(member.partition_point(|t| t.at < name.end()));
            self.statements(&before[..before.len() - 1])?;
            self.rest = &after[1..];
            let ty = self.expression()?.into_type();
            let measure = ty.measure();
            if alignment.is_none() && measure.has_align_attribute {
                self.edits.push(Edit::insert(name.at, format!("@align({}) ", measure.alignment)));
            }
            result.add(name.text, ty, alignment);
        }
        let ty = Type::Struct(Rc::new(result));
        ty.check_limits().map_err(|failure| failure.at(declaration.proper[0].at))?;
        self.bind(declaration.name, Meaning::Type(ty));
        Ok(())
    }

    fn function(&mut self, declaration: &Declaration<'t, 'a>) -> Result<()> {
        let tokens = declaration.proper;
        let body = tokens.iter().position(|token| token.text == "{").unwrap_or(tokens.len());
        let parameters = items(declaration.list());
        parameters.iter().try_for_each(|parameter| self.statements(parameter))?;
        self.statements(tokens.get(2 + declaration.list().len()..body).unwrap_or_default())?;
        self.scopes.push(Scope::default());
        for name in parameters.into_iter().filter_map(name_of) {
            self.bind(name.text, Meaning::Other);
        }
        self.statements(&tokens[body..])?;
        while !self.scopes.is_empty() {
            self.close_scope();
        }
        Ok(())
    }

    fn type_alias(&mut self, declaration: &Declaration<'t, 'a>) -> Result<()> {
        // Longer ones stay aliases, so that the text cannot grow without bound.
        const LONGEST: usize = 80;
        let (earlier_edits, earlier_overrides) = (self.edits.len(), self.overrides_read);
        let (name, _, ty) = self.name_type_and_value()?;
        let mut is_unique = false;
        if self.overrides_read > earlier_overrides {
            self.overrides.insert(name);
            // Each `array<T, n + 1>` is then a type of its own, unlike each `array<T, n>`.
            if let [_, _, _, Token { text: "array", .. }, list @ ..] = declaration.proper {
                is_unique = items(bracketed(list)).get(1).is_some_and(|length| length.len() > 1);
            }
        }
        if let (Some(aliases), [_, _, _, first, ..]) = (&mut self.aliases, declaration.proper) {
            let whole = first.at..self.end.max(first.at);
            let (text, _) = edited(self.text, whole, &mut self.edits[earlier_edits..]);
            aliases.extend((text.len() <= LONGEST && !is_unique).then_some((name, text)));
        }
        self.bind(name, Meaning::Type(ty.into_type()));
        Ok(())
    }

    /// An override whose value is known becomes a constant.
    fn overridable(&mut self, declaration: &Declaration<'t, 'a>) -> Result<()> {
        let name = declaration.name;
        let (_, _, default) = self.name_type_and_value()?;
        let Some(&(scalar, bits)) = self.choices.and_then(|each| each.overrides.get(name)) else {
            return Ok(());
        };
        let value = match (bits, default) {
            (Some(bits), _) => Some(Numeric::single(scalar, Number::from_bits(bits, scalar))),
            (None, Meaning::Constant(default)) => default.numeric().and_then(|n| n.coerce(scalar)),
            _ => return Ok(()),
        };
        let start = declaration.tokens[0].at;
        self.edits.push(match &value {
            Some(value) => Edit::replace(start..self.end, format!("const {name} = {value}")),
            // naga then says what is wrong with the default.
            None => Edit::replace(start..declaration.proper[0].end(), "const"),
        });
        self.bind(name, Meaning::Constant(Constant::small(value.map(Value::Numeric))));
        Ok(())
    }

    /// Reads from a keyword such as `let` to the end of the value.
    fn name_type_and_value(&mut self) -> Result<(&'a str, Option<Type>, Meaning)> {
        self.take();
        if self.peek().kind == Kind::Open {
            self.rest = &self.rest[bracketed(self.rest).len()..];
        }
        let name = self.take().text;
        let ty = if self.skip(":") { Some(self.expression()?.into_type()) } else { None };
        let value = if self.skip("=") { self.expression()? } else { Meaning::Other };
        Ok((name, ty, value))
    }

    fn statements(&mut self, tokens: &'t [Token<'a>]) -> Result<()> {
        self.rest = tokens;
        while let Some(token) = self.rest.first() {
            match token.text {
                "let" | "var" | "const" => {
                    let (name, ty, value) = self.name_type_and_value()?;
                    let meaning = match (token.text, value) {
                        ("const", Meaning::Constant(value)) => Meaning::Constant(value.with(ty)),

                        _ => Meaning::Other,
                    };
                    if let Meaning::Constant(Constant {
                        value: Some(Value::Split { .. }), ..
                    }) = meaning
                    {
                        // naga cannot hold it, and each use is given its value.
                        self.edits.push(Edit::replace(token.at..self.end, ""));
                    }
                    self.bind(name, meaning);
                    continue;
                }
                "@" => {
                    self.take();
                    self.take();
                    if self.skip("(") {
                        self.arguments()?;
                    }
                    continue;
                }
                "{" => self.scopes.push(Scope::default()),
                "for" => {
                    self.take();
                    self.scopes.push(Scope { is_header: true, ..Scope::default() });
                }
                "}" => {
                    self.close_scope();
                    if self.scopes.last().is_some_and(|scope| scope.is_header) {
                        self.close_scope();
                    }
                }
                "if" | "else" | "switch" | "case" | "while" | "return" | "const_assert" => {}
                _ if self.starts_expression() => {
                    self.expression_or_target()?;
                    continue;
                }
                _ => {}
            }
            self.take();
        }
        Ok(())
    }

    fn expression_or_target(&mut self) -> Result<()> {
        let (before, edit_count) = (self.rest, self.edits.len());
        let meaning = self.expression()?;
        let target = &before[..before.len() - self.rest.len()];
        let sign = self.peek();
        let assigns = sign.text.ends_with('=');
        if matches!(meaning, Meaning::Constant(_)) && (assigns || matches!(sign.text, "++" | "--"))
        {
            // The error should speak of the constant, not of its value.
            self.edits.truncate(edit_count);
        } else if assigns && self.is_swizzle(target) {
            self.swizzle_store(range(target).start)?;
        }
        Ok(())
    }

    fn is_swizzle(&self, target: &[Token]) -> bool {
        let ([.., Token { text: ".", .. }, last], Some(members)) = (target, &self.members) else {
            return false;
        };
        let distinct_in =
            |letters: &str| letters.chars().filter(|c| last.text.contains(*c)).count();
        last.text.len() > 1
            && !members.contains(last.text)
            && ["xyzw", "rgba"].map(distinct_in).contains(&last.text.len())
    }

    /// Leaves naga an expression with the right types, whose first operand is the target.
    fn swizzle_store(&mut self, start: usize) -> Result<()> {
        let sign = self.take();
        self.expression()?;
        let parts = match sign.text.trim_end_matches('=') {
            "" => ["_ = select(".into(), ",".into(), ", true)".into()],
            operator => ["_ = ".into(), format!("{operator} ("), ")".into()],
        };
        let places = [start..start, sign.at..sign.end(), self.end..self.end];
        self.edits.extend(places.into_iter().zip(parts).map(|(range, text)| Edit { range, text }));
        self.swizzle_stores.push(start);
        Ok(())
    }
}
