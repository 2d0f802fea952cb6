//! Arrays whose length depends on an override. naga writes them without their elements' type, and
//! blames what holds them.

use crate::failure::Failure;
use crate::text::declarations::split;
use crate::text::{tokens::tokens, Source};

pub fn override_arrays(failure: Failure, source: &Source) -> Failure {
    let Ok(tokens) = tokens(&source.original) else { return failure };
    let misplaced = source.override_arrays.iter().find(|array| {
        let before = &tokens[..tokens.partition_point(|token| token.at < array.start)];
        let before: Vec<_> = before.iter().rev().take(4).map(|token| token.text).collect();
        !matches!(
            before[..],
            [":", _, ">", "workgroup"] | [",", "workgroup", ..] | ["=", _, "alias", ..]
        )
    });
    if let Some(array) = misplaced.filter(|_| !source.has_choices) {
        let ty: Vec<_> = source.original[array.clone()].split_whitespace().collect();
        let message = format!(
            "the length of {} depends on an override, so only a var<workgroup> can have this \
             type. Use a const for the length, or a macro from defines.",
            ty.join(" ")
        );
        return Failure::new(message).at(array.start);
    }

    let mut message = failure.message.clone();
    for each in split(&tokens).iter().filter(|each| each.keyword == "override") {
        let name = each.name;
        message = message.replace(&format!("array<{name}>"), &format!("array<..., {name}>"));
    }
    let mut computed = 0;
    while let Some((before, after)) = message.split_once("{anonymous override") {
        let after = after.split_once('}').map_or("", |(_, after)| after);
        (message, computed) = (format!("{before}...{after}"), computed + 1);
    }
    let advice = match computed {
        _ if message == failure.message => return failure,
        2.. => "Each array with a length computed from an override is a type of its own. Name it with an alias.",
        _ => "The array's length depends on an override.",
    };
    Failure { message: format!("{}. {advice}", message.trim_end_matches('.')), ..failure }
}
