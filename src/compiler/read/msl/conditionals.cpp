// See metal/conditional.h for what `?:` becomes, and why.

#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

namespace kernlet::compiler::msl {
namespace {

class Conditionals {
  public:
    explicit Conditionals(Tokens& tokens) : tokens_(tokens) {}

    /// Rewrites those in one pair of brackets. The limit on their nesting bounds the recursion.
    void rewrite(Range range) {
        std::vector<Open> open;
        std::size_t start = range.begin;
        for (std::size_t i = range.begin; i < range.end; i = tokens_.next(i)) {
            const Token& token = tokens_[i];
            if (token.is_any({"(", "[", "{"})) {
                rewrite(tokens_.inside(i));
            }
            if (token.is("?")) {
                open.push_back({start, i});
            } else if (token.is_any({",", ";", ":"})) {
                close(open, i);
                if (token.is(":") && !open.empty()) {
                    open.back().colon = i;
                }
            } else if (!precedes_expression(i)) {
                continue;
            }
            start = tokens_.next(i);
        }
        close(open, range.end);
    }

  private:
    struct Open {
        std::size_t start;
        std::size_t question;
        std::size_t colon = none;
    };

    /// Whether a condition that comes later cannot reach back to the token `i`.
    bool precedes_expression(std::size_t i) const {
        const Token& token = tokens_[i];
        const Token& before = tokens_[i - 1];
        if (token.is("(")) {
            return before.is_any({"if", "while", "for", "switch"}) ||
                   (before.is("constexpr") && tokens_[i - 2].is("if"));
        }
        if (token.is("{")) {
            return before.is_any({")", ";", "{", "}", ":", "else", "do"});
        }
        return token.kind == Token::Kind::pragma || token.is_statement_keyword() ||
               token.is_any({"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="});
    }

    /// Ends those that have had their colon, the innermost first.
    void close(std::vector<Open>& open, std::size_t end) {
        for (; !open.empty() && open.back().colon != none; open.pop_back()) {
            const Open& conditional = open.back();
            const bool first = mark({conditional.question + 1, conditional.colon});
            const bool second = mark({conditional.colon + 1, end});
            if (first || second) {
                tokens_.wrap({conditional.start, end}, "(__kl::chosen(),", ")");
            }
        }
    }

    bool mark(Range arm) {
        // After a comma, 0 would no longer be a null pointer.
        const Token& first = tokens_[arm.begin];
        if (arm.empty() || (arm.end == arm.begin + 1 && first.is_any({"0", "NULL", "nullptr"}))) {
            return false;
        }
        tokens_.wrap(arm, "(__kl::arm(), (", "))");
        return true;
    }

    Tokens& tokens_;
};

} // namespace

void rewrite_conditionals(Rewrite& rewrite) {
    const auto is_narrow = [](std::string_view word) {
        return (word.find("half") != none || word.find("bfloat") != none) &&
               (is_library_type(word) || is_library_name(word));
    };
    if (std::ranges::any_of(rewrite.selection.words, is_narrow)) {
        rewrite.selection.words.insert("__kl::chosen");
        for (const Declaration* declaration : rewrite.selection.declarations) {
            Conditionals(rewrite.tokens).rewrite(declaration->range);
        }
    }
}

} // namespace kernlet::compiler::msl
