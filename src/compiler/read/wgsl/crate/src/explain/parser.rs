//! The errors of naga's front end, which gives them only as text.

use super::{a, convert, in_plain_types, plain};
use crate::failure::Failure;
use crate::text::{declarations::split, tokens, Source};
use naga::front::wgsl::ParseError;
use std::collections::HashSet;

const WHOLE_SPLIT: &str =
    "kernlet cannot keep the whole result of modf or frexp in a var<private> \
                           or a const array. Keep its members instead.";

/// Better words for the messages that start like this.
const REWORDINGS: &[(&str, &str)] = &[
    ("array constructor exceeds", "this is past the limit of 2047 elements in a constructor. Use an array of arrays, or a buffer."),
    ("Invalid access into", "only an array, a vector or a matrix can be indexed, and only within its size"),
    ("Invalid sub-access", "only an array, a vector or a matrix can be indexed, and only within its size"),
    ("Index ", "this index is past the end of its vector, matrix or array"),
    ("Cannot access the type", "only an array, a vector or a matrix can be indexed"),
    ("Cannot access at the index", "this index is past the end of its vector, matrix or array"),
    ("Cannot access with index", "an index must be an integer that is not negative"),
    ("Incompatible operands: Logical", "&& and || take a bool on each side"),
    ("Incompatible operands", "this operation does not take values of these types"),
    ("Cannot apply the binary op", "this operator has no result for these constants"),
    ("Cannot apply math function", "this function has no result for these constants"),
    ("Not implemented as constant expression: Frexp", WHOLE_SPLIT),
    ("Not implemented as constant expression: Modf", WHOLE_SPLIT),
    ("Not implemented as constant", "this has no finite value, so it cannot be a constant"),
    ("Float literal is", "this constant has no finite value"),
    ("divide operation overflowed", "this division of constants has no finite result"),
    ("increment/decrement", "++ and -- take a `var` that holds an i32 or a u32"),
    ("unused expressions for template", "this has more between < and > than it takes"),
    ("RHS of shift", "a constant shift must be by less than the width of the type"),
    ("Unexpected runtime-expression", "this must be a constant, but only the running kernel knows it"),
    ("Unexpected override-expression", "this must be a constant, and cannot depend on an override"),
    ("internal WGSL front end error", "this is nested too deeply. Split it into several statements."),
];

/// Advice for the messages that hold these words.
const ADVICE: &[(&str, &str)] = &[
    ("expected assignment or increment", "A declaration starts with let, var or const."),
    ("or the end of the file, found \"let\"", "Outside a function, write const."),
    ("not supported in a const context", "A `let`, a `var` or a call of your own is no constant."),
    ("is a reserved keyword", "Choose another name."),
    ("direct access to atomic", "Use atomicLoad and atomicStore."),
    ("found \"?\"", "Use select(if_false, if_true, condition)."),
    ("is recursive", "WGSL has no recursion. Use a loop."),
];

pub fn parser(error: &ParseError, source: &Source) -> Failure {
    let message = error.message();
    let reworded = REWORDINGS.iter().find(|(start, _)| message.starts_with(start));
    let text = reworded.map(|(_, words)| words.to_string()).or_else(|| conversion(message));
    let is_conversion = reworded.is_none() && text.is_some();
    let text = text.or_else(|| with_own_names(message));
    Failure::new(text.unwrap_or_else(|| with_details(error))).at(place(
        error,
        source,
        is_conversion,
    ))
}

/// naga marks declarations as well as the use that is at fault, and the use comes later.
fn place(error: &ParseError, source: &Source, is_conversion: bool) -> Option<usize> {
    let marks: Vec<_> = error.labels().filter_map(|(span, _)| source.offset(span)).collect();
    let tokens = tokens::tokens(&source.original).ok()?;
    let declarations = split(&tokens);
    let keyword = |mark: &usize| {
        let holder = declarations.iter().find(|each| tokens::range(each.tokens).contains(mark));
        holder.map_or("", |each| each.keyword)
    };
    let in_function = marks.iter().copied().filter(|mark| keyword(mark) == "fn").max();
    in_function.or(marks.into_iter().find(|mark| !is_conversion || keyword(mark) != "struct"))
}

/// Better words for the messages that hold a name or two.
fn with_own_names(message: &str) -> Option<String> {
    if let Some(name) = message.strip_prefix("invalid field accessor ") {
        return Some(format!("this value has no member or component {name}"));
    }
    if message.ends_with("` is not constructible") {
        return Some("no value can be made of this type, as of an array whose length is missing or depends on an override".into());
    }
    let message = in_plain_types(message);
    let (from, to) = message.strip_prefix("cannot cast a ")?.split_once(" to a ")?;
    Some(format!("{} cannot be converted to {}", a(from), a(to)))
}

/// For a value of one type where another is due.
fn conversion(message: &str) -> Option<String> {
    let message = in_plain_types(message);
    let (found, due) = match message.split('`').collect::<Vec<_>>()[..] {
        ["expected ", due, ", found ", found, ""] => (found, due.to_string()),
        ["automatic conversions cannot convert ", found, _, due, ""] => (found, due.into()),
        ["the type of ", _, _, due, _, found, ""] => (found, due.into()),
        ["automatic conversions cannot convert elements of ", found, _, due, ""] => {
            match found.split_once('<') {
                Some((shape, _)) if shape.starts_with("vec") => (found, format!("{shape}<{due}>")),
                _ => (found, due.into()),
            }
        }
        _ => return None,
    };
    let shape = |ty: &str| match ty.split_once('<') {
        Some((shape, _)) => {
            (shape.starts_with("vec") || shape.starts_with("mat")).then(|| shape.to_string())
        }
        None => "f16 f32 f64 i16 i32 i64 u16 u32 u64 bool integer float"
            .split(' ')
            .any(|s| s == ty)
            .then(String::new),
    };
    let advice = if shape(found).is_some() && shape(found) == shape(&due) {
        format!(". {}", convert(None, &due))
    } else if due.starts_with("ptr<") && !found.starts_with("ptr<") {
        ". Put & before a variable to point to it.".into()
    } else {
        String::new()
    };
    Some(format!("this is {}, where {} is needed{advice}", a(found), a(&due)))
}

/// naga's message, with those of its labels and notes that say more.
fn with_details(error: &ParseError) -> String {
    let message = error.message();
    let labels = error.labels().map(|(_, label)| label);
    if error.notes().any(|note| note.contains("swizzles")) {
        return "this assigns to a swizzle. Assign each component by itself, or start the shader \
                with `requires swizzle_assignment;`."
            .into();
    }
    let telling = [
        "has type", "must ", "consider", "enable ", "can only", "perhaps", "use a", "uses `",
        "needs to",
    ];
    let details = labels.chain(error.notes()).filter(|detail| {
        telling.iter().any(|words| detail.contains(words))
            && !["constrains", "Because", "\"Enable"].iter().any(|words| detail.contains(words))
            && !message.contains(detail)
    });
    let mut text = plain(message).unwrap_or_else(|| {
        // Source that is quoted in the message may look like naga's own names.
        let quotes = message.contains(['`', '"']) && !message.contains("Naga");
        if quotes {
            message.into()
        } else {
            "WGSL does not allow this with these values".into()
        }
    });
    for detail in details.filter_map(plain) {
        text = format!("{text}; {}", detail.trim_end_matches('.'));
    }
    let allowed = error.notes().filter_map(|note| note.strip_prefix("allowed type: "));
    let mut seen = HashSet::new();
    let allowed: Vec<_> =
        allowed.filter(|ty| !ty.contains("Abstract") && seen.insert(*ty)).collect();
    let scalars: Vec<_> = allowed.iter().copied().filter(|ty| !ty.contains('<')).collect();
    if !scalars.is_empty() && scalars.len() < allowed.len() {
        text += &format!(". It takes {}, or a vector of them.", scalars.join(", "));
    } else if !allowed.is_empty() {
        text += &format!(". It takes {}.", allowed.join(", "));
    } else if let Some((_, advice)) = ADVICE.iter().find(|(words, _)| message.contains(words)) {
        text += &format!(". {advice}");
    }
    // A declaration that naga quotes may run over several lines.
    in_plain_types(&text.split_whitespace().collect::<Vec<_>>().join(" "))
}
