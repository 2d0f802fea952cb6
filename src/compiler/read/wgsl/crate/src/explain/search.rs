//! Finds the place of an error for which naga's front end gives none, by cutting the shader short.

use crate::failure::Failure;
use crate::parse::read;
use crate::text::declarations::{split, Declaration};
use crate::text::tokens::{range, tokens, Token};
use crate::text::{Source, Spelling};

pub fn locate(failure: Failure, source: &Source) -> Failure {
    let Ok(tokens) = tokens(&source.original) else { return failure };
    if failure.offset.is_some() {
        return failure;
    }
    let declarations = split(&tokens);
    let fails = |text: String| {
        let outcome = Source::new(&text, None, Spelling::Usual).and_then(|source| read(&source));
        outcome.is_err_and(|other| other.message == failure.message)
    };
    let bodies = declarations.iter().filter(|each| each.keyword == "fn").flat_map(statement_ends);
    let cuts: Vec<_> = bodies.collect();
    let first_bad =
        cuts.partition_point(|cut| !fails(cut_at(cut.end(), &declarations, &source.original)));
    // The first cut leaves no statement at all.
    let start =
        first_bad.checked_sub(1).filter(|_| first_bad < cuts.len()).map(|last| cuts[last].end());
    let offset = start.and_then(|start| tokens.iter().find(|token| token.at >= start));
    let offset = offset.map(|token| token.at);
    failure.at(offset)
}

fn statement_ends<'a>(function: &Declaration<'_, 'a>) -> Vec<Token<'a>> {
    let mut depth = 0;
    let ends = function.proper.iter().filter(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0 && matches!(token.text, ";" | "{" | "}")
    });
    ends.copied().collect()
}

/// The text without the statements after `cut`.
fn cut_at(cut: usize, declarations: &[Declaration], text: &str) -> String {
    let mut result = String::new();
    for Declaration { keyword, tokens, .. } in declarations {
        let body = tokens.iter().position(|token| token.text == "{").filter(|_| *keyword == "fn");
        let kept =
            body.map_or(tokens.len(), |body| tokens.partition_point(|t| t.at < cut).max(body + 1));
        let open: i32 =
            tokens[..kept].iter().filter(|t| matches!(t.text, "{" | "}")).map(Token::nesting).sum();
        result += &text[range(&tokens[..kept])];
        result += &"}".repeat(open.max(0) as usize);
    }
    result
}
