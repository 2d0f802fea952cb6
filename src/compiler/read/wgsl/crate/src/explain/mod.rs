//! Errors for people: in the user's own names and types, with a place, and with what to do.

mod declarations;
mod functions;
mod operators;
mod overrides;
mod parser;
mod search;

pub use declarations::{entry_point, validator};
pub use functions::{argument_count, Scene};
pub use operators::constants;
pub use overrides::override_arrays;
pub use parser::parser;
pub use search::locate;

use crate::text::tokens::is_word;
use naga::common::wgsl::TypeContext;
use naga::proc::TypeResolution;
use naga::Module;

/// A type's name, as an alias or a struct has it.
fn name(module: &Module, ty: &TypeResolution) -> String {
    let own = ty.handle().and_then(|handle| module.types[handle].name.clone());
    in_plain_types(&own.unwrap_or_else(|| module.to_ctx().type_resolution_to_string(ty)))
}

/// Replaces naga's names for the types that WGSL cannot spell: those of numbers without a suffix,
/// and the structs that some built-in functions return.
fn in_plain_types(text: &str) -> String {
    let mut text = text.replace("{AbstractInt}", "integer").replace("{AbstractFloat}", "float");
    for (own, function) in [
        ("__frexp_result", "frexp"),
        ("__modf_result", "modf"),
        ("__atomic_compare_exchange_result", "atomicCompareExchangeWeak"),
    ] {
        while let Some((before, after)) = text.split_once(own) {
            let after = after.trim_start_matches(is_word);
            let past_list = after.strip_prefix('<').and_then(|list| list.split_once('>'));
            let after = past_list.map_or(after, |(_, after)| after);
            text = format!("{before}result of {function}{after}");
        }
    }
    text
}

/// "an f32", "a u32".
fn a(ty: &str) -> String {
    let is_spelt = ty.starts_with('f') && ty[1..].starts_with(|c: char| c.is_ascii_digit());
    let has_vowel = ty.starts_with(['a', 'e', 'i', 'o', 'A', 'E', 'I', 'O']);
    format!("{} {ty}", if is_spelt || has_vowel { "an" } else { "a" })
}

/// Advice to convert `text`, which is left out if it is long.
fn convert(text: Option<&str>, ty: &str) -> String {
    let text = text.filter(|text| text.len() <= 40 && !text.contains('\n'));
    format!("Write {ty}({}).", text.unwrap_or("..."))
}

/// naga's own words, if they are fit to show.
fn plain(message: &str) -> Option<String> {
    let has_handle =
        message.split('[').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let signs = [" { ", "::", "naga", "Naga", "Handle", "Capabilit", "Flags", "Some("];
    let mut letters = message.chars();
    let first = letters.next()?.to_ascii_lowercase();
    let is_internal = has_handle || signs.iter().any(|sign| message.contains(sign));
    (!is_internal).then(|| format!("{first}{}", letters.as_str()))
}

/// The innermost cause of an error of naga's for which there are no better words.
fn fallback(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    plain(&error.to_string()).unwrap_or_else(|| "WGSL does not allow this with these types".into())
}
