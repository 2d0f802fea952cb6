#include "compiler/read/source/nesting.hpp"

#include "compiler/read/source/source_text.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler {
namespace {

/// What is known inside one open bracket. An item stands between two commas or semicolons.
struct Level {
    std::size_t operators = 0;
    std::size_t deepest_inside = 0;
    std::size_t deepest_item = 0;
    std::size_t branches = 0;

    std::size_t depth() const { return operators + deepest_inside; }

    void end_item() {
        deepest_item = std::max(deepest_item, depth());
        operators = deepest_inside = 0;
    }
};

/// The length of a name, or of a number with its point.
std::size_t word_length(std::string_view text) {
    const bool number = is_digit(text[0]);
    return std::ranges::find_if(text,
                                [&](char c) { return !is_word(c) && !(number && c == '.'); }) -
           text.begin();
}

void follow(std::vector<Level>& open, char c) {
    if (c == '(' || c == '[' || c == '{') {
        open.back().operators += c == '[' ? 1 : 0;
        open.emplace_back();
    } else if ((c == ')' || c == ']' || c == '}') && open.size() > 1) {
        const std::size_t inside = std::max(open.back().deepest_item, open.back().depth());
        open.pop_back();
        if (c == '}') {
            open.back().end_item();
        } else {
            open.back().deepest_inside = std::max(open.back().deepest_inside, inside);
        }
    } else if (c == ',' || c == ';') {
        open.back().end_item();
    } else if (std::string_view("+-*/%&|^<>!~?.").find(c) != std::string_view::npos) {
        ++open.back().operators;
    }
}

} // namespace

void check_nesting(const Preprocessed& source, Language language) {
    const std::string_view text = source.text;
    std::vector<Level> open(1);
    std::size_t at = 0;
    std::size_t declarations = 0;
    std::size_t function_words = 0;
    bool in_function = false;
    const auto require = [&](std::size_t count, std::size_t limit, const char* what) {
        if (count > limit) {
            throw source.error(line_at(text, at),
                               fmt::format("this is past the limit of {} {}", limit, what),
                               column_at(text, at));
        }
    };
    for (char before = 0; at < text.size();) {
        const char c = text[at];
        std::size_t length = 1;
        if (is_word(c)) {
            length = word_length(text.substr(at));
            if (Level& level = open.back(); before == '}' || before == ';') {
                level.branches = text.substr(at, length) == "else" ? level.branches + 1 : 0;
                require(level.branches, input_limits::else_branches,
                        "branches in a chain. Use a switch.");
                declarations += open.size() == 1 ? 1 : 0;
            }
            function_words = in_function ? function_words + 1 : 0;
            if (language != Language::msl) {
                require(declarations, input_limits::declarations, "declarations");
                require(function_words, input_limits::function_words,
                        "names and numbers in one function. Split the function.");
            }
        } else if (c == '"' || c == '\'') {
            length = literal_length(text.substr(at));
        } else if (c > ' ') {
            follow(open, c);
            in_function = open.size() > 1 && (in_function || c == '{');
            require(open.size() - 1, input_limits::bracket_depth, "nested brackets");
            require(open.back().depth(), input_limits::expression_depth,
                    "operators in one expression. Split it into several statements.");
        }
        before = is_word(c) || c > ' ' ? c : before;
        at += length;
    }
}

} // namespace kernlet::compiler
