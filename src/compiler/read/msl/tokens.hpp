#pragma once

#include "compiler/read/msl/lexer.hpp"
#include "compiler/read/source/preprocess.hpp"

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

namespace kernlet::compiler::msl {

/// The tokens from `begin` up to, but without, `end`.
struct Range {
    std::size_t begin = 0;
    std::size_t end = 0;

    bool empty() const { return begin >= end; }
};

/// One entry of a `[[...]]` list.
struct Attribute {
    std::string_view name;
    /// What stands between its parentheses.
    std::vector<Token> argument;
    std::uint32_t line = 0;
    std::uint32_t column = 0;
    /// The token that follows the list.
    std::size_t position = 0;
};

/// Where a token stood in the source, and the last column of what was printed for it.
struct PrintedToken {
    std::uint32_t line, column, printed_end;
};

/// A source's tokens, with balanced brackets and with the attributes set aside, and the edits that
/// turn them into C++. Edits show only in what is printed, so every pass reads the user's MSL.
class Tokens {
  public:
    /// Throws CompileError if brackets do not match.
    explicit Tokens(const Preprocessed& source);

    std::size_t size() const { return tokens_.size(); }
    /// Past either end there are empty tokens.
    const Token& operator[](std::size_t i) const { return i < size() ? tokens_[i] : outside_; }
    std::span<const Token> operator[](Range range) const;
    /// The token after `i`, or after its partner if it opens a bracket.
    std::size_t next(std::size_t i) const;
    /// What stands between the bracket `open` and its partner.
    Range inside(std::size_t open) const { return {open + 1, (*this)[open].partner}; }
    /// The parts between commas that are in no bracket.
    std::vector<Range> split(Range range) const;
    /// The first of `spellings` that is in no bracket, or none.
    std::size_t find(Range range, std::initializer_list<std::string_view> spellings) const;

    /// The attributes before, among and right after these tokens.
    std::span<const Attribute> attributes(Range range) const;
    const Attribute* attribute(Range range, std::string_view name) const;

    void replace(std::size_t i, std::string text) { edits_[i].text = std::move(text); }
    /// Leaves these tokens out, with all that was or will be put around them.
    void erase(Range range);
    /// Later insertions go outside earlier ones.
    void insert_before(std::size_t i, std::string_view text);
    void insert_after(std::size_t i, std::string_view text);
    void wrap(Range range, std::string_view before, std::string_view after);

    /// The user's own spelling, on one line.
    std::string spelling(Range range) const;
    /// The edited text, on one line.
    std::string edited(Range range) const;
    /// All the edited text. A compiler will report its lines as those of the source, in `file`.
    std::string print(std::string_view file, std::vector<PrintedToken>& printed) const;

    const Preprocessed& source() const { return source_; }
    CompileError error(std::size_t i, std::string_view message) const;
    CompileError error(const Attribute& attribute, std::string_view message) const;

  private:
    struct Edit {
        /// From the innermost to the outermost.
        std::vector<std::string> before;
        std::optional<std::string> text;
        std::string after;
    };

    void append_edited(std::string& text, std::size_t i) const;
    void take_attributes(const std::vector<Token>& all, std::size_t open);

    const Preprocessed& source_;
    std::vector<Token> tokens_;
    Token outside_;
    std::vector<Attribute> attributes_;
    std::unordered_map<std::size_t, Edit> edits_;
    std::vector<bool> erased_;
};

} // namespace kernlet::compiler::msl
