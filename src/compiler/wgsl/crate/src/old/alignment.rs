//! In WGSL a struct is as aligned as its members, `@align` included. naga forgets the attribute
//! once the struct is laid out, so it is written again on each member that holds such a struct.

use naga::proc::Layouter;
use naga::{Module, TypeInner};
use std::collections::{BTreeSet, HashMap};

/// A struct's member in the text.
struct Member<'a> {
    name_at: usize,
    align: Option<&'a str>,
}

/// `text`, which has no comments, with those attributes; nothing if it needs none.
pub fn with_inherited_alignments(text: &str, module: &Module) -> Option<String> {
    if !text.contains("align") {
        return None;
    }
    let declared = structs(text);
    let mut layouter = Layouter::default();
    layouter.update(module.to_ctx()).ok()?;
    // For each type, the arguments of the attributes that its alignment depends on.
    let mut arguments: Vec<BTreeSet<&str>> = Vec::new();
    let mut additions = Vec::new();
    for (_, ty) in module.types.iter() {
        let mut own = BTreeSet::new();
        match (&ty.inner, ty.name.as_deref().and_then(|name| declared.get(name))) {
            (TypeInner::Array { base, .. }, _) => own.clone_from(&arguments[base.index()]),
            (TypeInner::Struct { members, .. }, Some(written)) => {
                for (member, written) in members.iter().zip(written) {
                    let inherited = &arguments[member.ty.index()];
                    own.extend(inherited.iter().copied().chain(written.align));
                    if written.align.is_none() && !inherited.is_empty() {
                        let natural = format!("{}u", layouter[member.ty].alignment);
                        let largest = inherited
                            .iter()
                            .fold(natural, |rest, each| format!("max(u32({each}), {rest})"));
                        additions.push((
                            written.name_at,
                            format!(" @align({largest}) ").replace('\n', " "),
                        ));
                    }
                }
            }
            _ => {}
        }
        arguments.push(own);
    }
    additions.sort();
    let mut result = String::new();
    let mut copied = 0;
    for (at, attribute) in &additions {
        result.extend([&text[std::mem::replace(&mut copied, *at)..*at], attribute]);
    }
    (!additions.is_empty()).then(|| result + &text[copied..])
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii()
}

fn structs(text: &str) -> HashMap<&str, Vec<Member<'_>>> {
    let mut result = HashMap::new();
    for (at, keyword) in text.match_indices("struct") {
        let rest = &text[at + keyword.len()..];
        if text[..at].ends_with(is_word) || rest.starts_with(is_word) {
            continue;
        }
        let Some((name, body)) = rest.split_once('{') else { continue };
        let mut end = text.len() - body.len();
        // Only a member's name comes before a colon, and only its attributes have an `@`.
        let parts = body.split('}').next().unwrap_or_default().split_inclusive(':');
        let members = parts.filter_map(|part| {
            let start = end;
            end += part.len();
            let before_name = part.strip_suffix(':')?.trim_end().trim_end_matches(is_word);
            Some(Member { name_at: start + before_name.len(), align: align_argument(before_name) })
        });
        result.insert(name.trim(), members.collect());
    }
    result
}

fn align_argument(attributes: &str) -> Option<&str> {
    let mut each = attributes.split('@').skip(1);
    let brackets = each.find_map(|attribute| attribute.trim().strip_prefix("align"))?;
    Some(brackets.trim_start().strip_prefix('(')?.strip_suffix(')')?.trim())
}
