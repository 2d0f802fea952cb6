//! The `enable`, `requires` and `diagnostic` lines, and single words that naga spells otherwise.

use super::tokens::{bracketed, range, Kind, Token};
use super::Edit;
use crate::failure::{Failure, Result};

/// The language extensions that change what kernlet accepts.
#[derive(Default)]
pub struct Required {
    pub standard_layout: Option<usize>,
    pub swizzle_assignment: bool,
}

const ALWAYS_ON: [&str; 11] = [
    "fragment_depth",
    "immediate_address_space",
    "linear_indexing",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "texture_and_sampler_let",
    "texture_formats_tier1",
    "unrestricted_pointer_parameters",
];

/// naga has these, but refuses the line that enables them.
const NEED_NO_ENABLING: [&str; 4] = [
    "subgroups",
    "subgroups_f16",
    "chromium_experimental_subgroups",
    "chromium_experimental_push_constant",
];

/// Also returns the tokens after the directives. `end` is the length of the text.
pub fn respell<'t, 'a>(
    tokens: &'t [Token<'a>],
    end: usize,
) -> Result<(Required, Vec<Edit>, &'t [Token<'a>])> {
    let mut required = Required::default();
    // A device's features decide what is allowed, so naga's own extensions need no line.
    let own = "enable wgpu_f64, wgpu_int16, wgpu_binding_array, wgpu_debug_printf; ";
    let mut edits = vec![Edit::insert(0, own)];
    let mut body = tokens;
    while let Some(line) = body.split_inclusive(|token| token.text == ";").next() {
        let names = line[1..].iter().filter(|token| token.kind == Kind::Word);
        match line[0].text {
            "enable" => edits.extend(
                names
                    .filter(|name| NEED_NO_ENABLING.contains(&name.text))
                    .map(|name| Edit::replace(name.at..name.end(), "wgpu_f64")),
            ),
            "requires" => {
                for name in names {
                    require(name, &mut required)?;
                }
                edits.push(Edit::replace(range(line), ""));
            }
            // They govern checks of uniformity, which kernlet does not make.
            "diagnostic" => edits.push(Edit::replace(range(line), "")),
            _ => break,
        }
        body = &body[line.len()..];
    }
    respell_words(body, end, &mut edits);
    Ok((required, edits, body))
}

fn require(name: &Token, required: &mut Required) -> Result<()> {
    match name.text {
        "uniform_buffer_standard_layout" => required.standard_layout = Some(name.at),
        "swizzle_assignment" => required.swizzle_assignment = true,
        known if ALWAYS_ON.contains(&known) => {}
        other => {
            let message = format!("kernlet does not offer the language extension `{other}`");
            return Err(Failure::new(message).at(name.at));
        }
    }
    Ok(())
}

fn respell_words(body: &[Token], end: usize, edits: &mut Vec<Edit>) {
    let (mut calls_elect, mut declares_elect, mut calls_frexp) = (false, false, false);
    let declares_assert =
        body.windows(2).any(|two| [two[0].text, two[1].text] == ["fn", "debugAssert"]);
    for (index, three) in body.windows(3).enumerate() {
        match [three[0].text, three[1].text, three[2].text] {
            ["var" | "ptr", "<", "push_constant"] => {
                edits.push(Edit::replace(range(&three[2..]), "immediate"));
            }
            ["@", "diagnostic", "("] => {
                let arguments = bracketed(&body[index + 2..]);
                edits.push(Edit::replace(three[0].at..range(arguments).end, ""));
            }
            ["-", "-", _] => edits.push(Edit::insert(three[1].at, " ")),
            // As `assertion_format` in `src/compiler/debugging.hpp` has it.
            ["debugAssert", "(", first] if first != ")" && !declares_assert => {
                edits.push(Edit::replace(range(&three[..2]), r#"debugPrintf("assert","#));
            }
            ["fn", "subgroupElect", _] => declares_elect = true,
            [_, "subgroupElect", "("] => calls_elect = true,
            [_, "frexp", "("] => calls_frexp = true,
            _ => {}
        }
    }
    if calls_elect && !declares_elect {
        let elect = "fn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }";
        edits.push(Edit::insert(end, elect));
    }
    if calls_frexp {
        // `parse::widen_exponents` needs these types to come before frexp's results.
        let types =
            "struct kernlet_exponents { a: i32, b: vec2<i32>, c: vec3<i32>, d: vec4<i32> } ";
        edits.push(Edit::insert(body[0].at, types));
    }
}
