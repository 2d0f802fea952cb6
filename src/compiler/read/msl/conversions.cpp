// See metal/conversions.h for what a conversion to an integer becomes, and why.

#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

/// Whether the word names an integer type, or an alias that may stand for one.
bool may_be_integer(const Token& type) {
    if (type.is_keyword() || type.owner == Token::Owner::library) {
        return type.is_any({"char", "short", "int", "long", "unsigned", "signed"}) ||
               is_library_integer(type.text);
    }
    return type.meaning == Token::Meaning::alias;
}

class Conversions {
  public:
    Conversions(Tokens& tokens, const Declaration& function) : tokens_(tokens) {
        const Range body = tokens.inside(function.body);
        bool nested_functions = false;
        for (std::size_t i = body.begin; i < body.end; ++i) {
            const Token& token = tokens[i];
            nested_functions |= token.is_any({"struct", "class", "union"}) ||
                                (token.is("[") && starts_operand(tokens, i));
        }
        const Token& result = tokens[function.name - 1];
        const bool returns_integer = function.name != none && !nested_functions &&
                                     may_be_integer(result) && !tokens[function.name - 2].is("::");
        for (std::size_t i = body.begin; i < body.end; ++i) {
            if (tokens[i].is("(")) {
                cast(i);
            } else if (tokens[i].is("=")) {
                assignment(i);
            } else if (tokens[i].declaration == i && !tokens[i - 1].is(",")) {
                declares_integers_ =
                    may_be_integer(tokens[i - (tokens[i - 1].is("const") ? 2 : 1)]);
            } else if (tokens[i].is("return") && returns_integer) {
                implicit(std::string(result.text), i + 1);
            }
        }
    }

    /// Not before all are found, as some repeat the text of others.
    bool apply() {
        for (const Edit& edit : edits_) {
            tokens_.insert_after(edit.after, edit.opening);
            if (edit.last != none) {
                tokens_.insert_after(edit.last, ")");
            }
        }
        return !edits_.empty();
    }

  private:
    struct Edit {
        std::size_t after;
        std::string opening;
        /// The token after which a bracket closes, if any does.
        std::size_t last = none;
    };

    bool is_integer_type(Range range) const {
        const auto words = tokens_[range];
        return !words.empty() && may_be_integer(words.back()) &&
               std::ranges::all_of(words.first(words.size() - 1), [](const Token& token) {
                   return token.is_builtin_type() || token.is("const");
               });
    }

    /// Whether these tokens are surely one expression, and worth a test.
    bool is_candidate(Range range) const {
        const Token& first = tokens_[range.begin];
        const Token& last = tokens_[range.end - 1];
        const bool trivial = range.end == range.begin + 1 &&
                             (!first.is_word() || first.is_keyword() || first.is("NULL") ||
                              first.meaning == Token::Meaning::function);
        return !range.empty() && !trivial && !first.is("{") && !first.is_qualifier() &&
               !last.names_type() && !last.is_builtin_type() && !last.is_any({"...", "*", "&"}) &&
               last.declaration != range.end - 1;
    }

    void cast(std::size_t open) {
        const Range inside = tokens_.inside(open);
        const Token& before = tokens_[open - 1];
        const Token& after = tokens_[inside.end + 1];
        const bool after_cast =
            before.is(")") && starts_operand(tokens_, before.partner) &&
            (tokens_[open - 2].names_type() || tokens_[open - 2].is_builtin_type());
        if (is_integer_type(inside)) {
            if ((after_cast || starts_operand(tokens_, open)) &&
                (after.is_word() || after.is_any({"(", "-", "+", "*", "::"}))) {
                edits_.push_back(
                    {inside.end, fmt::format("(__kl::via<{}>)", tokens_.spelling(inside))});
            }
            return;
        }
        const bool named = before.is(">") && tokens_[before.partner - 1].is("static_cast");
        const Range type = named ? tokens_.inside(before.partner) : Range{open - 1, open};
        // `T (*f)(int)` and `T (x) = 1` are declarations.
        const bool declares =
            !named && (after.is_any({"(", "[", "="}) ||
                       tokens_[open - 2].is_any({";", "{", "}", "operator", "::"}));
        if (!declares && is_integer_type(type) && is_candidate(inside) &&
            tokens_.find(inside, {","}) == none) {
            edits_.push_back(
                {open, fmt::format("__kl::via<{}>(", tokens_.spelling(type)), inside.end - 1});
        }
    }

    void assignment(std::size_t equals) {
        const Token& name = tokens_[equals - 1];
        if (name.declaration != equals - 1) {
            // A designator, a lambda's capture or the end of an array's declarator is no operand.
            const std::size_t start = operand_start(tokens_, equals);
            const Token& before = tokens_[start - 1];
            const bool whole = before.is_any({";", "{", "}", ":", "(", "=", "else", "do"}) ||
                               before.kind == Token::Kind::pragma ||
                               ends_condition(tokens_, start - 1);
            if (start != none && whole && !tokens_[start].names_type()) {
                if (const std::string target = repeat_operand(tokens_, equals); !target.empty()) {
                    implicit(fmt::format("decltype({})", target), equals + 1);
                }
            }
        } else if (name.meaning == Token::Meaning::variable && declares_integers_) {
            implicit(fmt::format("decltype({})", name.text), equals + 1);
        }
    }

    void implicit(const std::string& type, std::size_t begin) {
        std::size_t end = begin;
        bool compares = false;
        for (int open_conditions = 0;; end = tokens_.next(end)) {
            const Token& token = tokens_[end];
            open_conditions += int(token.is("?")) - int(token.is(":"));
            compares |= token.is("<") && token.partner == none;
            if (open_conditions < 0 || token.kind == Token::Kind::end ||
                token.is_any({",", ";", ")", "]", "}"})) {
                break;
            }
        }
        // That `<` might be the start of a template's arguments after all.
        if (is_candidate({begin, end}) && !(compares && tokens_[end].is(","))) {
            edits_.push_back({begin - 1, fmt::format("(__kl::into<{}>(),", type), end - 1});
        }
    }

    Tokens& tokens_;
    std::vector<Edit> edits_;
    /// Of the last declaration.
    bool declares_integers_ = false;
};

} // namespace

void rewrite_conversions(Rewrite& rewrite) {
    std::vector<const Declaration*> functions;
    rewrite.for_each_declaration([&](const Declaration& function) {
        if (function.kind == Declaration::Kind::function && function.body != none) {
            functions.push_back(&function);
        }
    });
    std::ranges::sort(functions, {}, &Declaration::body);
    std::size_t done_until = 0;
    for (const Declaration* function : functions) {
        // The methods of a local record are done with the function around them.
        if (function->body >= done_until) {
            done_until = function->range.end;
            if (Conversions(rewrite.tokens, *function).apply()) {
                rewrite.selection.words.insert("__kl::via");
            }
        }
    }
}

} // namespace kernlet::compiler::msl
