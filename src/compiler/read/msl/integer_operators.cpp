// See metal/shifts.h and metal/division.h for what these operators become, and why.

#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace kernlet::compiler::msl {
namespace {

std::uint64_t value_of(const Token& number) {
    return std::strtoul(std::string(number.text).c_str(), nullptr, 0);
}

/// Whether the token `i` is a literal, and the whole right operand of the operator before it.
bool is_whole_literal(const Tokens& tokens, std::size_t i) {
    const bool binds_tightly = tokens[i - 1].is_any({"/", "%"});
    return tokens[i].kind == Token::Kind::number &&
           (binds_tightly || tokens[i + 1].is_any({";", ",", ")", "]", "}", ":"}) ||
            (tokens[i - 1].is_any({"<<", ">"}) &&
             !tokens[i + 1].is_any({"+", "-", "*", "/", "%"})));
}

bool is_right_shift(const Tokens& tokens, std::size_t last) {
    const auto is_greater = [](const Token& token) {
        return token.is(">") && token.partner == none;
    };
    const Token& after = tokens[last + 1];
    return is_greater(tokens[last - 1]) && is_greater(tokens[last]) && !tokens[last].spaced &&
           (after.kind != Token::Kind::symbol ||
            after.is_any({"(", "-", "+", "~", "!", "*", "++", "--"}) ||
            (after.is("::") && after.spaced));
}

/// The type of what the compound assignment `i` changes, if that may be a bit-field, to which no
/// reference can bind. Otherwise `void`.
std::string bit_field_type(const Rewrite& rewrite, const Names& bit_fields, std::size_t i) {
    const Tokens& tokens = rewrite.tokens;
    std::size_t name = i - 1;
    while (tokens[name].is(")")) {
        --name;
    }
    const std::string target =
        bit_fields.contains(tokens[name].text) ? repeat_operand(tokens, i) : "";
    return target.empty() ? "void" : fmt::format("decltype({})", target);
}

/// Of the three operators that bind alike, one that no template of the user's competes for.
std::string_view free_operator(const Rewrite& rewrite) {
    Names taken;
    rewrite.for_each_declaration([&](const Declaration& function) {
        const std::size_t keyword = rewrite.tokens.find(function.specifiers(), {"operator"});
        if (function.is_template() && keyword != none) {
            taken.insert(rewrite.tokens[keyword + 1].text);
        }
    });
    return !taken.contains("%") ? "%" : !taken.contains("/") ? "/" : "*";
}

} // namespace

void rewrite_integer_operators(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    Names bit_fields;
    for (const Record& record : rewrite.records) {
        for (const Declaration& member : record.members) {
            for (const auto& declarator : member.declarators) {
                if (is_bit_field(tokens, declarator)) {
                    bit_fields.insert(tokens[declarator.name].text);
                }
            }
        }
    }
    const std::string mark = fmt::format("{} __kl::dividing()", free_operator(rewrite));
    rewrite.for_each_token([&](std::size_t i) {
        const Token& token = tokens[i];
        const bool right = is_right_shift(tokens, i);
        const bool shift = right || token.is_any({"<<", "<<=", ">>="});
        // A GPU's division never traps.
        const bool division = rewrite.target == Target::cpu && token.is_any({"/", "%", "/=", "%="});
        if ((!shift && !division) || tokens[i - (right ? 2 : 1)].is_any({"operator", "..."}) ||
            tokens[i + 1].is("...")) {
            return;
        }
        const Token& operand = tokens[i + 1];
        if (is_whole_literal(tokens, i + 1) &&
            (shift ? value_of(operand) < 32
                   : value_of(operand) != 0 || operand.text.find('.') != none)) {
            return;
        }
        rewrite.selection.words.insert(shift ? "__kl::shift" : "__kl::dividing");
        if (token.text.ends_with('=')) {
            tokens.insert_after(
                i, fmt::format("{}{}>() =", shift ? "__kl::shift_of<" : "__kl::division_of<",
                               bit_field_type(rewrite, bit_fields, i)));
        } else if (shift) {
            // On the next token, since an edit would part the two halves of `>>`.
            tokens.insert_before(i + 1, right ? "__kl::shift() >>" : "__kl::shift() <<");
        } else {
            tokens.insert_before(i, mark);
        }
    });
}

} // namespace kernlet::compiler::msl
