#include "compiler/read/msl/tokens.hpp"

#include "compiler/read/msl/names.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

void match_brackets(std::vector<Token>& tokens, const Preprocessed& source) {
    constexpr std::string_view openers = "([{";
    constexpr std::string_view closers = ")]}";
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
        Token& token = tokens[i];
        if (openers.find(token.text[0]) != none) {
            open.push_back(i);
            if (open.size() > input_limits::bracket_depth) {
                throw source.error(token.line,
                                   fmt::format("brackets are nested deeper than the limit of {}",
                                               input_limits::bracket_depth));
            }
        } else if (closers.find(token.text[0]) != none) {
            if (open.empty()) {
                throw source.error(token.line, fmt::format("this '{}' closes nothing", token.text),
                                   token.column);
            }
            const char expected = closers[openers.find(tokens[open.back()].text[0])];
            if (token.text[0] != expected) {
                throw source.error(token.line,
                                   fmt::format("expected '{}' before '{}'", expected, token.text),
                                   token.column);
            }
            token.partner = open.back();
            tokens[open.back()].partner = i;
            open.pop_back();
        }
    }
    if (!open.empty()) {
        const Token& last = tokens[open.back()];
        throw source.error(last.line, fmt::format("this '{}' is never closed", last.text),
                           last.column);
    }
}

} // namespace

Tokens::Tokens(const Preprocessed& source) : source_(source) {
    std::vector<Token> all = lex(source.text);
    match_brackets(all, source);
    tokens_.reserve(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (all[i].is("[") && all[i + 1].is("[") && all[i + 1].partner + 1 == all[i].partner) {
            take_attributes(all, i + 1);
            i = all[i].partner;
            if (i + 1 < all.size()) {
                all[i + 1].spaced = true;
            }
        } else {
            tokens_.push_back(all[i]);
        }
    }
    match_brackets(tokens_, source);
    resolve_names(tokens_);
    erased_.resize(size());
}

void Tokens::take_attributes(const std::vector<Token>& all, std::size_t open) {
    for (std::size_t i = open + 1; i < all[open].partner; ++i) {
        if (!all[i].is_word() || all[i + 1].is("::")) {
            continue;
        }
        Attribute attribute{
            .name = all[i].text, .line = all[i].line, .column = all[i].column, .position = size()};
        if (all[i + 1].is("(")) {
            const std::size_t close = all[i + 1].partner;
            attribute.argument.assign(&all[i + 2], &all[close]);
            i = close;
        }
        attributes_.push_back(std::move(attribute));
    }
}

std::span<const Token> Tokens::operator[](Range range) const {
    range.end = std::min(range.end, size());
    return range.empty() ? std::span<const Token>()
                         : std::span(tokens_).subspan(range.begin, range.end - range.begin);
}

std::size_t Tokens::next(std::size_t i) const {
    const std::size_t partner = (*this)[i].partner;
    return (partner != none && partner > i ? partner : i) + 1;
}

std::vector<Range> Tokens::split(Range range) const {
    std::vector<Range> parts;
    while (!range.empty()) {
        const std::size_t end = std::min(find(range, {","}), range.end);
        parts.push_back({range.begin, end});
        range.begin = end + 1;
    }
    return parts;
}

std::size_t Tokens::find(Range range, std::initializer_list<std::string_view> spellings) const {
    for (std::size_t i = range.begin; i < std::min(range.end, size()); i = next(i)) {
        if (tokens_[i].is_any(spellings)) {
            return i;
        }
    }
    return none;
}

std::span<const Attribute> Tokens::attributes(Range range) const {
    const auto first = std::ranges::lower_bound(attributes_, range.begin, {}, &Attribute::position);
    return {first, std::ranges::upper_bound(first, attributes_.end(), range.end, {},
                                            &Attribute::position)};
}

const Attribute* Tokens::attribute(Range range, std::string_view name) const {
    const auto all = attributes(range);
    const auto found = std::ranges::find(all, name, &Attribute::name);
    return found == all.end() ? nullptr : &*found;
}

void Tokens::erase(Range range) {
    for (std::size_t i = range.begin; i < std::min(range.end, size()); ++i) {
        erased_[i] = true;
    }
}

void Tokens::insert_before(std::size_t i, std::string_view text) {
    edits_[i].before.emplace_back(text);
}

void Tokens::insert_after(std::size_t i, std::string_view text) { edits_[i].after += text; }

void Tokens::wrap(Range range, std::string_view before, std::string_view after) {
    insert_before(range.begin, before);
    insert_after(range.end - 1, after);
}

std::string Tokens::spelling(Range range) const {
    std::string text;
    for (const Token& token : (*this)[range]) {
        text += token.spaced && !text.empty() ? " " : "";
        text += token.text;
    }
    return text;
}

void Tokens::append_edited(std::string& text, std::size_t i) const {
    const Token& token = tokens_[i];
    const auto found = edits_.find(i);
    if (erased_[i] || found == edits_.end()) {
        text += token.spaced || erased_[i] ? " " : "";
        text += erased_[i] ? "" : token.text;
        return;
    }
    const Edit& edit = found->second;
    const char gap = token.kind == Token::Kind::pragma ? '\n' : ' ';
    text += ' ';
    for (auto part = edit.before.rbegin(); part != edit.before.rend(); ++part) {
        text += *part + gap;
    }
    text += edit.text ? *edit.text : token.text;
    text += gap + edit.after + ' ';
}

std::string Tokens::edited(Range range) const {
    std::string text;
    for (std::size_t i = range.begin; i < std::min(range.end, size()); ++i) {
        append_edited(text, i);
    }
    return text;
}

std::string Tokens::print(std::string_view file, std::vector<PrintedToken>& printed) const {
    std::string text;
    // 0 where the compiler has lost count.
    std::uint32_t line = 0;
    std::size_t line_start = 0;
    for (std::size_t i = 0; i < size(); ++i) {
        const Token& token = tokens_[i];
        if (erased_[i]) {
            text += text.ends_with(' ') ? "" : " ";
            continue;
        }
        const bool pragma = token.kind == Token::Kind::pragma;
        if (line == 0 || token.line > line + 8 || pragma) {
            text += fmt::format("\n#line {} \"{}\"\n", token.line, file);
        } else {
            text.append(token.line - line, '\n');
        }
        line_start = text.ends_with('\n') ? text.size() : line_start;
        append_edited(text, i);
        printed.push_back({token.line, token.column, std::uint32_t(text.size() - line_start)});
        line = pragma ? 0 : token.line;
    }
    return text + '\n';
}

CompileError Tokens::error(std::size_t i, std::string_view message) const {
    const Token& token = (*this)[std::min(i, size() - 1)];
    return source_.error(token.line, message, token.column);
}

CompileError Tokens::error(const Attribute& attribute, std::string_view message) const {
    return source_.error(attribute.line, message, attribute.column);
}

} // namespace kernlet::compiler::msl
