#include "shader/msl/rewrite.hpp"

#include "support/text.hpp"

#include <charconv>

namespace kernlet::shader::msl {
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
    double value = 0;
    const auto [suffix, error] =
        std::from_chars(digits.data() + (hex ? 2 : 0), digits.data() + digits.size(), value,
                        hex ? std::chars_format::hex : std::chars_format::general);
    if (error != std::errc() || !Token{suffix}.is_any({"", "f", "h", "bf"})) {
        return;
    }
    digits.resize(suffix - digits.data());
    digits += digits.find_first_of(".ep") == none ? ".f" : "f";
    // NVRTC refuses what the others round.
    if (value >= 0x1.ffffffp127 || value <= 0x1p-150) {
        digits = value > 1 ? "INFINITY" : "0.f";
    }
    if (!type.empty()) {
        rewrite.selection.words.insert(type);
        digits = concat("__types::", type, "(", digits, ")");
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
    // The host's compilers unroll well enough alone, and forcing them costs compile time.
    const bool loop =
        rewrite.target == Target::cuda && rewrite.tokens[i + 1].is_any({"for", "while"});
    const bool clang = words[1].is("clang") && words[3].is("unroll");
    const bool counted = words[1].is("unroll") && words[2].kind != Token::Kind::end;
    if (loop && (words[1].is("nounroll") || (clang && words[5].is("disable")))) {
        rewrite.tokens.replace(i, "#pragma unroll 1");
    } else if (loop && (clang || words[1].is("unroll")) && !counted) {
        rewrite.tokens.replace(i, "#pragma unroll");
    } else if (const Token& count = words[words[2].is("(") ? 3 : 2];
               loop && counted && count.kind == Token::Kind::number) {
        rewrite.tokens.replace(i, concat("#pragma unroll ", count.text));
    } else {
        rewrite.tokens.replace(i, "");
    }
}

/// Whether an operand may start at the token `i`.
bool starts_operand(const Tokens& tokens, std::size_t i) {
    const Token& before = tokens[i - 1];
    if (before.is(">")) {
        return before.partner == none && tokens[i].spaced;
    }
    return before.is_word() ? before.is_any({"return", "else", "case"})
                            : !before.is_any({")", "]"});
}

/// Public kernels extend the library as Apple's headers build it, with calls such as
/// `__metal_exp(x, __METAL_FAST_MATH__)`.
void rewrite_private_builtin(Rewrite& rewrite, std::size_t i) {
    Tokens& tokens = rewrite.tokens;
    const std::string_view name = tokens[i].text.substr(std::string_view("__metal_").size());
    const std::size_t close = tokens[i + 1].partner;
    if (name == "get_simdgroup_size") {
        tokens.replace(i, "(32 +");
        tokens.insert_after(close, ")");
        return;
    }
    tokens.replace(i, concat("::kernlet::msl::metal::", name));
    rewrite.selection.words.insert(name);
    rewrite.selection.calls.insert(name);
    if (tokens[close - 1].text.ends_with("_MATH__")) {
        tokens.erase({close - 2, close});
    } else if (name == "frexp" && tokens[close - 2].is("&")) {
        tokens.replace(close - 2, "");
    }
}

/// `(float2){1, 2}` is C, which NVRTC does not take.
void rewrite_compound_literal(Tokens& tokens, std::size_t open) {
    const std::size_t close = tokens[open].partner;
    if (tokens[close + 1].is("{") && tokens[open + 1].is_word() && starts_operand(tokens, open) &&
        !tokens[open - 2].is("operator") && !tokens[open - 3].is("operator") &&
        type_around(tokens, open + 1).end == close) {
        tokens.replace(open, "__kl::same<");
        tokens.replace(close, ">");
    }
}

/// `{[0 ... N] = 0}`, which only clang takes.
bool is_range_of_zeros(const Tokens& tokens, std::size_t open) {
    const std::size_t equals = tokens.next(open + 1);
    const Token& value = tokens[equals + 1];
    return tokens[open + 1].is("[") && tokens[equals].is("=") &&
           tokens[open].partner == equals + 2 && value.kind == Token::Kind::number &&
           value.text.find_first_not_of("0.fh") == none;
}

/// NVRTC lacks `{.a = 1, .b = 2}` in C++17. It becomes a list of assignments.
void rewrite_designators(Tokens& tokens, std::size_t open, bool in_function) {
    const Range inside = tokens.inside(open);
    tokens.replace(open,
                   concat("(__kl::designated([", in_function ? "&" : "", "](auto& __value) {"));
    for (const Range item : tokens.split(inside)) {
        tokens.insert_before(item.begin, "__value");
    }
    tokens.replace(inside.end, "; }))");
    if (tokens[inside.end - 1].is(",")) {
        tokens.replace(inside.end - 1, "");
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
    if (rewrite.module.is_kernel(function)) {
        tokens.insert_before(function.head, "KERNLET_INLINE");
        tokens.erase({is_inline, is_inline + 1});
    } else if (is_inline == none) {
        tokens.insert_before(function.head, "inline");
    }
}

} // namespace

void rewrite_dialect(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    rewrite.for_each_token([&](std::size_t i) {
        const Token& token = tokens[i];
        if (token.kind == Token::Kind::number) {
            rewrite_number(rewrite, i);
        } else if (token.kind == Token::Kind::pragma) {
            rewrite_pragma(rewrite, i);
        } else if (token.text.starts_with("__metal_") && tokens[i + 1].is("(")) {
            rewrite_private_builtin(rewrite, i);
        } else if (token.is("{") && is_range_of_zeros(tokens, i)) {
            tokens.erase(tokens.inside(i));
        } else if (token.is("(")) {
            rewrite_compound_literal(tokens, i);
        } else if (token.is("::") &&
                   (starts_operand(tokens, i) || is_address_space(tokens, i - 1) ||
                    tokens[i - 1].is_any({"using", "const", "namespace"}))) {
            tokens.replace(i, "::kernlet::msl::");
        }
    });
    // Other passes add methods, and clang lets no struct have those that only a typedef names.
    for (const Record& record : rewrite.records) {
        const std::size_t after = tokens.next(record.body);
        if (record.name == none && tokens[record.keyword - 1].is("typedef")) {
            const bool plain = tokens[after].is_word() && tokens[after + 1].is(";");
            tokens.insert_before(record.body, plain ? std::string(tokens[after].text)
                                                    : concat("__struct", after));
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
        for (std::size_t i = declaration->head; i < declaration->range.end; ++i) {
            if (rewrite.target == Target::cuda && tokens[i].is("{") && tokens[i + 1].is(".")) {
                rewrite_designators(tokens, i, declaration->body != none);
            }
        }
    }
}

} // namespace kernlet::shader::msl
