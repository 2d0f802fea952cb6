#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

using Kind = Declaration::Kind;

/// Metal has no double: a literal without a suffix is a float.
void rewrite_number(Rewrite& rewrite, std::size_t i) {
    std::string digits(rewrite.tokens[i].text);
    std::ranges::transform(digits, digits.begin(),
                           [](char c) { return c >= 'A' && c <= 'Z' ? c + 32 : c; });
    std::erase(digits, '\'');
    const bool hex = digits.starts_with("0x");
    if (digits.find_first_of(hex ? "p" : ".eh") == none) {
        return;
    }
    const std::string_view type = digits.ends_with("bf")  ? "bfloat"
                                  : digits.ends_with('h') ? "half"
                                                          : "";
    // A hexadecimal one ends in a decimal exponent too.
    const std::size_t suffix = digits.find_last_of(".0123456789") + 1;
    if (!Token{std::string_view(digits).substr(suffix)}.is_any({"", "f", "h", "bf"})) {
        return;
    }
    digits.resize(suffix);
    digits += digits.find_first_of(".ep") == none ? ".f" : "f";
    if (!type.empty()) {
        rewrite.selection.words.insert(type);
        digits = fmt::format("__types::{}({})", type, digits);
    }
    rewrite.tokens.replace(i, digits);
}

void rewrite_pragma(Rewrite& rewrite, std::size_t i) {
    const std::string_view text = rewrite.tokens[i].text;
    std::vector<Token> words = lex(text.substr(1));
    words.resize(std::max<std::size_t>(words.size(), 6));
    if (words[0].is("pragma") && words[1].is("pack")) {
        return;
    }
    // clang refuses these before anything else, and a count that it cannot work out.
    const bool unrolls = words[1].is("unroll") ? !words[words[2].is("(") ? 3 : 2].is("1")
                                               : words[1].is("clang") && words[3].is("unroll") &&
                                                     !words[5].is("disable");
    rewrite.tokens.replace(
        i, unrolls && rewrite.tokens[i + 1].is_any({"for", "while"}) ? "#pragma unroll" : "");
}

/// Public kernels extend the library as Apple's headers build it, with calls such as
/// `__metal_exp(x, __METAL_FAST_MATH__)`.
void rewrite_private_builtin(Rewrite& rewrite, std::size_t i) {
    Tokens& tokens = rewrite.tokens;
    const std::string_view name = tokens[i].text.substr(std::string_view("__metal_").size());
    const std::size_t close = tokens[i + 1].partner;
    if (name == "get_simdgroup_size" || name == "get_thread_index_in_simdgroup") {
        tokens.replace(i, name.ends_with("size")
                              ? "(32 +"
                              : "(::kernlet::msl::__kl::built_in::thread_index_in_simdgroup() +");
        tokens.insert_after(close, ")");
        return;
    }
    tokens.replace(i, fmt::format("::kernlet::msl::metal::{}", name));
    rewrite.selection.words.insert(name);
    if (tokens[close - 1].text.ends_with("_MATH__")) {
        tokens.erase({close - 2, close});
    } else if (name == "frexp" && tokens[close - 2].is("&")) {
        tokens.replace(close - 2, "");
    }
}

/// Every function is inline, so that the compiler keeps no copy that nothing calls.
void rewrite_function(Rewrite& rewrite, const Declaration& function) {
    Tokens& tokens = rewrite.tokens;
    const Range specifiers = function.specifiers();
    if (const std::size_t stage = tokens.find(specifiers, {"kernel", "vertex", "fragment"});
        stage != none && stage != function.name) {
        tokens.replace(stage, "");
    }
    if (function.kind != Kind::function || function.body == none) {
        return;
    }
    const std::size_t is_inline =
        tokens.find(specifiers, {"inline", "METAL_FUNC", "METAL_INTERNAL"});
    if (is_inline == none) {
        tokens.insert_before(function.head, "inline");
    }
}

} // namespace

void mark_returns(Rewrite& rewrite) {
    rewrite.for_each_token([&](std::size_t i) {
        if (rewrite.tokens[i].is("return") && rewrite.tokens[i + 1].is(";")) {
            rewrite.tokens.insert_before(i, "{ __kl::leave();");
            rewrite.tokens.insert_after(i + 1, "}");
        }
    });
}

void rewrite_dialect(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    // Other passes add templates, which cannot have C's linkage. Nothing is linked anyway.
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        if (tokens[i].is("extern") && tokens[i + 1].kind == Token::Kind::string) {
            tokens.replace(i, tokens[i + 2].is("{") ? "inline namespace" : "");
            tokens.replace(i + 1, "");
        }
    }
    rewrite.for_each_token([&](std::size_t i) {
        const Token& token = tokens[i];
        if (token.kind == Token::Kind::number) {
            rewrite_number(rewrite, i);
        } else if (token.kind == Token::Kind::pragma) {
            rewrite_pragma(rewrite, i);
        } else if (token.text.starts_with("__metal_") && tokens[i + 1].is("(")) {
            rewrite_private_builtin(rewrite, i);
        } else if (is_global_scope(tokens, i)) {
            tokens.replace(i, "::kernlet::msl::");
        }
    });
    // Other passes add methods, and clang lets no struct have those that only a typedef names.
    for (const Record& record : rewrite.records) {
        const std::size_t after = tokens.next(record.body);
        if (record.name == none && tokens[record.keyword - 1].is("typedef")) {
            const bool plain = tokens[after].is_word() && tokens[after + 1].is(";");
            tokens.insert_before(record.body, plain ? std::string(tokens[after].text)
                                                    : fmt::format("__struct{}", after));
        }
    }
    for (const Declaration* declaration : rewrite.selection.declarations) {
        if (declaration->kind == Kind::function || declaration->kind == Kind::instantiation) {
            rewrite_function(rewrite, *declaration);
        } else if (tokens[declaration->name].is("_numeric_limits_impl") &&
                   declaration->scope.empty() && !tokens[declaration->name - 1].is("::")) {
            // Only clang finds the template to specialize through a using-directive.
            tokens.insert_before(declaration->name, "metal::");
        }
    }
}

} // namespace kernlet::compiler::msl
