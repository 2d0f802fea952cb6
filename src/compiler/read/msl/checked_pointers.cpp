// See metal/checked.h for the class that stands in for a pointer.

#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {
namespace {

/// Drops the `*` at `star`, and that of each further declarator.
void drop_stars(Tokens& tokens, std::size_t star) {
    while (star != none) {
        tokens.replace(star, "");
        for (std::size_t i = star + 1; i <= star + 2; ++i) {
            if (tokens[i].is_any({"__restrict", "__restrict__"})) {
                tokens.replace(i, "");
            }
        }
        constexpr std::size_t longest_initializer = 1024;
        const std::size_t end =
            tokens.find({star + 1, star + longest_initializer}, {",", ";", ")", ">", "{"});
        star = tokens[end].is(",") && tokens[end + 1].is("*") ? end + 1 : none;
    }
}

void rewrite_type(Tokens& tokens, Range pointee) {
    drop_stars(tokens, pointee.end);
    if (tokens.find(pointee, {"auto"}) != none) {
        tokens.erase(pointee);
        tokens.replace(pointee.end, "auto");
        return;
    }
    tokens.wrap(pointee, "__kl::checked<", ">");
}

/// The named casts refuse a class, which C's cast takes.
void rewrite_cast(Tokens& tokens, std::size_t keyword) {
    const std::size_t close = tokens[keyword + 1].partner;
    if (close != none && tokens[close + 1].is("(") && !tokens[close - 1].is("&")) {
        tokens.replace(keyword, "(");
        tokens.replace(keyword + 1, "(");
        tokens.replace(close, ")");
        tokens.insert_after(tokens[close + 1].partner, ")");
    }
}

/// `&p[i]` reads nothing, may point past the end, and must keep the bounds.
void rewrite_address(Tokens& tokens, std::size_t ampersand) {
    const Token& before = tokens[ampersand - 1];
    const bool unary = before.kind == Token::Kind::symbol
                           ? !before.is_any({"]", ")", "++", "--"}) ||
                                 (before.is(")") && tokens[ampersand - 2].is("*"))
                           : before.is("return");
    std::size_t begin = ampersand + 1;
    const bool parenthesized = tokens[begin].is("(") && tokens[tokens[begin].partner - 1].is("]") &&
                               !tokens[tokens.next(begin)].is_any({"[", ".", "->"});
    begin += parenthesized ? 1 : 0;
    if (!unary || (!tokens[begin].is_word() && !tokens[begin].is("("))) {
        return;
    }
    std::size_t end = tokens.next(begin);
    while (tokens[end].is_any({"[", "(", ".", "->", "::"})) {
        end = tokens[end].partner == none ? end + 2 : tokens.next(end);
    }
    if (tokens[end - 1].is("]") && (!parenthesized || end == tokens[begin - 1].partner)) {
        tokens.replace(ampersand, "");
        tokens.insert_before(begin, "__kl::address(");
        tokens.replace(tokens[end - 1].partner, ", (");
        tokens.replace(end - 1, "))");
    }
}

} // namespace

void rewrite_checked_pointers(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    rewrite.selection.words.insert("__kl::checked");
    // `rewrite_accesses` has then seen to the addresses.
    const bool has_sites = rewrite.selection.words.contains("__kl::at");
    std::vector<std::size_t> atomic_calls;
    std::size_t typed_until = 0;
    rewrite.for_each_token([&](std::size_t i) {
        const Token& token = tokens[i];
        auto pointee = buffer_pointee(tokens, i);
        if (token.is("auto") && tokens[i + 1].is("*") && i >= typed_until) {
            pointee = type_around(tokens, i);
        }
        if (pointee) {
            rewrite_type(tokens, *pointee);
            typed_until = pointee->end;
        } else if (token.is_any({"reinterpret_cast", "const_cast"})) {
            rewrite_cast(tokens, i);
        } else if (token.is("&") && !has_sites) {
            rewrite_address(tokens, i);
        } else if (token.text.starts_with("atomic_") && token.text.ends_with("_explicit") &&
                   tokens[i + 1].is("(") && token.owner == Token::Owner::library) {
            atomic_calls.push_back(i + 1);
        }
    });
    for (const std::size_t open : atomic_calls) {
        if (const auto arguments = tokens.split(tokens.inside(open)); !arguments.empty()) {
            tokens.wrap(arguments[0], "__kl::element_address(", ")");
        }
    }
}

} // namespace kernlet::compiler::msl
