//! naga lacks the built-in values `global_invocation_index` and `workgroup_index`. An entry point
//! that takes them is given the values that they follow from, and computes its parameters itself.

use super::declarations::{name_of, Declaration};
use super::tokens::{attribute, items, range, Token};
use super::Edit;
use std::collections::BTreeSet;

const SOURCES: [&str; 3] = ["global_invocation_id", "workgroup_id", "num_workgroups"];

fn builtin<'a>(field: &[Token<'a>]) -> Option<&'a str> {
    Some(attribute(field, "builtin")?[0].get(1)?.text)
}

fn is_linear(builtin: &str) -> bool {
    matches!(builtin, "global_invocation_index" | "workgroup_index")
}

pub fn respell(declarations: &[Declaration], text: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    for declaration in declarations {
        if declaration.keyword == "struct" {
            let members = items(declaration.list()).into_iter();
            let linear = members.filter(|member| builtin(member).is_some_and(is_linear));
            let attributes = linear.filter_map(|member| attribute(member, "builtin"));
            edits.extend(attributes.map(|[_, whole]| Edit::replace(range(whole), "")));
        } else if declaration.keyword == "fn" {
            edits.extend(respell_entry(declaration, declarations, text).into_iter().flatten());
        }
    }
    edits
}

fn respell_entry(entry: &Declaration, all: &[Declaration], text: &str) -> Option<[Edit; 2]> {
    let [size, _] = attribute(entry.attributes(), "workgroup_size")?;
    let mut wanted = BTreeSet::new();
    let mut value_of = |field| {
        let name = builtin(field)?;
        wanted.insert(name.to_owned());
        Some(format!("kernlet_{name}"))
    };
    let mut parameters = String::new();
    for parameter in items(entry.list()) {
        let ty = &text[range(parameter.rsplit(|token| token.text == ":").next()?)];
        let value = value_of(parameter).or_else(|| {
            let members = items(all.iter().find(|each| each.name == ty)?.list()).into_iter();
            let values: Option<Vec<_>> = members.map(&mut value_of).collect();
            Some(format!("{ty}({})", values?.join(", ")))
        })?;
        parameters += &format!("let {}: {ty} = {value}; ", name_of(parameter)?.text);
    }
    wanted.iter().find(|name| is_linear(name))?;

    wanted.retain(|name| !is_linear(name));
    wanted.extend(SOURCES.map(String::from));
    let taken = wanted.iter().map(|name| {
        let is_vector = name == "local_invocation_id" || SOURCES.contains(&name.as_str());
        format!("@builtin({name}) kernlet_{name}: {}, ", if is_vector { "vec3u" } else { "u32" })
    });
    let sizes = items(size);
    let [x, y] = [0, 1].map(|axis| sizes.get(axis).map_or("1", |size| &text[range(size)]));
    let linear = |name: &str, id: &str, [x, y]: [&str; 2]| {
        let (id, count) = (format!("kernlet_{id}"), "kernlet_num_workgroups");
        let rows = format!("{id}.y + {id}.z * {count}.y * u32({y})");
        format!("let kernlet_{name} = {id}.x + ({rows}) * {count}.x * u32({x}); ")
    };
    let prologue = linear("global_invocation_index", "global_invocation_id", [x, y])
        + &linear("workgroup_index", "workgroup_id", ["1", "1"])
        + &parameters;
    Some([
        Edit::replace(range(entry.list()), format!("({})", taken.collect::<String>())),
        Edit::insert(entry.proper.iter().find(|token| token.text == "{")?.end(), prologue),
    ])
}
