// On a GPU, lanes that part at a branch meet again after it. On the CPU each lane is a fiber, so
// the way to every SIMD-group function is marked with what cpu/execution.h calls Scope, Round,
// reach and Detour. Code that leads to none is left alone.

#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

#include <numeric>
#include <utility>

namespace kernlet::compiler::msl {
namespace {

/// Each `else if` counts. It bounds the recursion.
constexpr int deepest_statement = 1024;
constexpr std::string_view runtime = " ::kernlet::execution::";

/// Finds the calls that may lead to a SIMD-group function, going by names alone.
class Meetings {
  public:
    explicit Meetings(const Rewrite& rewrite)
        : tokens_(rewrite.tokens), before_(tokens_.size() + 1) {
        rewrite.for_each_token([&](std::size_t i) {
            const Token& before = tokens_[i - 1];
            if (tokens_[i].is_word() && tokens_[i + 1].is_any({",", ")", ";", "=", "{"}) &&
                (before.is_word() || before.is_any({"&", "&&", ">"}))) {
                variables_.insert(tokens_[i].text);
            }
        });
        std::unordered_map<std::string_view, Names> callers;
        rewrite.for_each_declaration([&](const Declaration& function) {
            if (function.kind == Declaration::Kind::function && function.body != none) {
                add_calls(function, callers);
            }
        });

        Names leading;
        std::vector<std::string_view> pending;
        const auto add = [&](std::string_view name) {
            if (leading.insert(name).second) {
                pending.push_back(name);
            }
        };
        add(library_function);
        while (!pending.empty()) {
            const Names& found = callers[pending.back()];
            pending.pop_back();
            std::ranges::for_each(found, add);
        }
        rewrite.for_each_token([&](std::size_t i) {
            before_[i + 1] = is_call(i) && (names_simd_function(tokens_, i) ||
                                            leading.contains(tokens_[i].text) ||
                                            (leading.contains(unnamed) && calls_an_object(i)));
        });
        std::partial_sum(before_.begin(), before_.end(), before_.begin());
    }

    bool within(Range range) const {
        return !range.empty() &&
               before_[std::min(range.end, tokens_.size())] > before_[range.begin];
    }

  private:
    /// Stands for every operator and lambda. A call of any object may be a call of one of them.
    static constexpr std::string_view unnamed = "()";
    /// Stands for every SIMD-group function of the library.
    static constexpr std::string_view library_function = "::";

    bool is_call(std::size_t i) const {
        const std::size_t open = tokens_[i + 1].is("<") ? tokens_.next(i + 1) : i + 1;
        return tokens_[open].is("(") && !tokens_[i].is_statement_keyword() &&
               (tokens_[i].is_word() || tokens_[i].is_any({")", "}"}));
    }
    bool calls_an_object(std::size_t i) const {
        return !tokens_[i].is_word() || variables_.contains(tokens_[i].text);
    }

    void add_calls(const Declaration& function,
                   std::unordered_map<std::string_view, Names>& callers) const {
        const std::string_view own = function.name == none ? unnamed : tokens_[function.name].text;
        std::size_t lambda_end = 0;
        for (std::size_t i = function.body; i < function.range.end; ++i) {
            if (const Token& before = tokens_[i - 1];
                tokens_[i].is("[") && before.is_any({"=", "(", ",", "return", ";", "{"})) {
                const std::size_t body = tokens_.find({i, function.range.end}, {"{", ";"});
                lambda_end = body == none ? lambda_end : std::max(lambda_end, tokens_.next(body));
            }
            if (!is_call(i)) {
                continue;
            }
            const auto calls = [&](std::string_view callee) {
                callers[callee].insert({own, i < lambda_end ? unnamed : own});
            };
            calls(tokens_[i].text);
            if (calls_an_object(i)) {
                calls(unnamed);
            }
            if (names_simd_function(tokens_, i)) {
                calls(library_function);
            }
        }
    }

    const Tokens& tokens_;
    Names variables_;
    /// How many such calls come before each token.
    std::vector<std::uint32_t> before_;
};

/// Other passes erase the first token of some statements, so all marks go after a token, and are
/// made in the order of the text.
class Marker {
  public:
    Marker(const Rewrite& rewrite, const Meetings& meetings)
        : tokens_(rewrite.tokens), meetings_(meetings) {
        for (const Record& record : rewrite.records) {
            record_bodies_.insert(record.body);
        }
    }

    void function(std::size_t open) {
        const Range body = tokens_.inside(open);
        // Without branches, its operations can count as its caller's.
        if (tokens_.find(body, {"if", "for", "while", "switch", "{"}) == none) {
            return expression(body);
        }
        tokens_.insert_after(open, fmt::format("{}Scope __function;", runtime));
        block(body);
    }

  private:
    void block(Range range) {
        while (meetings_.within(range)) {
            const std::size_t end = end_of_statement(range, 0);
            statement({range.begin, end}, true);
            range.begin = end;
        }
    }

    /// One past the first `spelling`, or the end of `range`.
    std::size_t after(Range range, std::string_view spelling) const {
        const std::size_t found = tokens_.find(range, {spelling});
        return found == none ? range.end : found + 1;
    }

    /// The statement that starts a range has this head, and then up to two more statements. The
    /// head's first token is the first that is no pragma.
    Range head_of(Range range) const {
        std::size_t i = range.begin;
        while (i < range.end && tokens_[i].kind == Token::Kind::pragma) {
            ++i;
        }
        const Token& first = tokens_[i];
        const std::size_t end =
            first.is_any({"{", "do"}) ? tokens_.next(i)
            : first.is_any({"if", "switch", "for", "while"})
                ? tokens_.next(i + (tokens_[i + 1].is("constexpr") ? 2 : 1))
                : after({i, range.end}, first.is_any({"case", "default"}) ? ":" : ";");
        return {i, std::min(end, range.end)};
    }

    static bool has_body(const Token& first) {
        return first.is_any({"if", "switch", "for", "while", "do", "case", "default"});
    }

    std::size_t end_of_statement(Range range, int depth) const {
        if (depth > deepest_statement) {
            throw tokens_.error(range.begin,
                                fmt::format("statements are nested deeper than the limit of {}",
                                            deepest_statement));
        }
        const Range head = head_of(range);
        const Token& first = tokens_[head.begin];
        if (head.empty() || !has_body(first)) {
            return head.end;
        }
        const std::size_t end = end_of_statement({head.end, range.end}, depth + 1);
        if (first.is("if") && end < range.end && tokens_[end].is("else")) {
            return end_of_statement({end + 1, range.end}, depth + 1);
        }
        return first.is("do") ? after({end, range.end}, ";") : end;
    }

    /// Marks one whole statement. Outside a block, its mark needs braces.
    void statement(Range range, bool in_block) {
        if (!meetings_.within(range)) {
            return;
        }
        const Range head = head_of(range);
        const Token& first = tokens_[head.begin];
        if (first.is("{")) {
            return block(tokens_.inside(head.begin));
        }
        const Range body{head.end, end_of_statement({head.end, range.end}, 0)};
        const bool loop = first.is_any({"for", "while", "do"});
        const bool marked = loop || meetings_.within(head);
        const bool braced = loop || (marked && !in_block);
        if (marked) {
            tokens_.insert_after(range.begin - 1, fmt::format("{}{}reach({});", braced ? "{" : "",
                                                              runtime, ++marks_));
        }
        expression(head);
        if (loop) {
            tokens_.insert_after(range.begin - 1, fmt::format("{}Scope __loop;", runtime));
            tokens_.insert_after(body.begin - 1, fmt::format("{{{}Round __round;", runtime));
            statement(body, true);
            tokens_.insert_after(body.end - 1, "}");
            expression({body.end, range.end});
        } else {
            statement(body, in_block && first.is_any({"case", "default"}));
            statement({body.end + 1, range.end}, false);
        }
        if (braced) {
            tokens_.insert_after(range.end - 1, "}");
        }
    }

    /// Marks the operands that some lanes may skip, and the bodies of lambdas.
    void expression(Range range) {
        if (!meetings_.within(range)) {
            return;
        }
        // The operators whose right operand has not ended yet.
        std::vector<std::size_t> open;
        const auto close = [&](std::size_t end, std::initializer_list<std::string_view> operators) {
            for (; !open.empty() && tokens_[open.back()].is_any(operators); open.pop_back()) {
                detour({open.back() + 1, end});
            }
        };
        for (std::size_t i = range.begin; i < range.end; i = tokens_.next(i)) {
            const Token& token = tokens_[i];
            if (token.is("{") &&
                tokens_.find(tokens_.inside(i), {";", "if", "for", "while"}) != none) {
                // A local record's functions are marked on their own.
                if (!record_bodies_.contains(i) && meetings_.within(tokens_.inside(i))) {
                    function(i);
                }
            } else if (token.is_any({"(", "[", "{"})) {
                expression(tokens_.inside(i));
            } else if (token.is_any({"&&", "||", "?"}) && !tokens_[i - 1].is("auto")) {
                close(i, {"&&", token.is("&&") ? "&&" : "||"});
                open.push_back(i);
            } else if (token.is_any({",", ";", ":"})) {
                close(i, {"&&", "||", ":"});
                if (token.is(":") && !open.empty()) {
                    detour({std::exchange(open.back(), i) + 1, i});
                }
            } else if (token.is("=")) {
                close(i, {"&&"}); // it declared a reference
            }
        }
        close(range.end, {"&&", "||", ":"});
    }

    void detour(Range operand) {
        if (meetings_.within(operand)) {
            // Numbered by place, as nested operands are marked from the inside out.
            tokens_.insert_after(operand.begin - 1, fmt::format("{}rejoin(({}Detour({}), (",
                                                                runtime, runtime, operand.begin));
            tokens_.insert_after(operand.end - 1, ")))");
        }
    }

    Tokens& tokens_;
    const Meetings& meetings_;
    std::unordered_set<std::size_t> record_bodies_;
    std::uint32_t marks_ = 0;
};

} // namespace

bool names_simd_function(const Tokens& tokens, std::size_t i) {
    const Token& name = tokens[i];
    if (!name.may_be_librarys() || name.declaration == i || !is_simd_function(name.text)) {
        return false;
    }
    if (name.owner == Token::Owner::library || tokens[i - 1].is("::") || tokens[i + 1].is("<")) {
        return true;
    }
    // The user has a function of this name too. Only types could tell more than this count does.
    const std::size_t most =
        matches(name.text, "simdgroup_* *_fill_up *_fill_down")                   ? 5
        : name.text.find("_shuffle") != none || name.text.ends_with("_broadcast") ? 2
                                                                                  : 1;
    return tokens[i + 1].is("(") && tokens.split(tokens.inside(i + 1)).size() <= most;
}

void mark_convergence(Rewrite& rewrite) {
    const Meetings meetings(rewrite);
    Marker marker(rewrite, meetings);
    rewrite.for_each_declaration([&](const Declaration& function) {
        if (function.kind == Declaration::Kind::function && function.body != none &&
            meetings.within(rewrite.tokens.inside(function.body)) &&
            rewrite.tokens.find(function.specifiers(), {"constexpr"}) == none) {
            marker.function(function.body);
        }
    });
}

} // namespace kernlet::compiler::msl
