// See metal/printing.h for what a printing call becomes.

#include "compiler/read/msl/debugging.hpp"

#include "compiler/debugging.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

/// The value of string literals that stand side by side, or nothing for any other tokens.
std::optional<std::string> string_in(const Tokens& tokens, Range range) {
    std::string value;
    for (const Token& token : tokens[range]) {
        if (token.kind != Token::Kind::string || token.text[0] != '"' || token.text.size() < 2) {
            return std::nullopt;
        }
        value += string_value(token.text);
    }
    return range.empty() ? std::nullopt : std::optional(value);
}

void replace_all(Tokens& tokens, Range range, std::string text) {
    tokens.erase({range.begin + 1, range.end});
    tokens.replace(range.begin, std::move(text));
}

/// Checks what can be checked without types, and returns the type that checks the rest.
std::string wanted_type(Tokens& tokens, PrintFormat::Conversion& conversion, Range argument) {
    const std::optional<std::string> string = string_in(tokens, argument);
    if (string.has_value() != (conversion.letter == 's')) {
        throw tokens.error(argument.begin, fmt::format("'{}' in the format takes {}",
                                                       conversion.spelling, conversion.wants()));
    }
    if (string) {
        conversion.string = *string;
        replace_all(tokens, argument, "__kl::string_literal()");
        return "__kl::string_literal";
    }
    conversion.wide = !conversion.takes_float();
    return fmt::format("{}{}>",
                       conversion.takes_float() ? "__kl::floats<"
                       : conversion.is_signed() ? "__kl::signed_integers<"
                                                : "__kl::unsigned_integers<",
                       conversion.lanes);
}

void rewrite_call(Tokens& tokens, std::size_t name, Sites& sites) {
    const std::vector<Range> arguments = tokens.split(tokens.inside(name + 1));
    const auto text = arguments.empty() ? std::nullopt : string_in(tokens, arguments[0]);
    if (!text) {
        throw tokens.error(
            name, fmt::format("the format of {} must be a string literal", tokens[name].text));
    }
    PrintFormat format;
    try {
        format = PrintFormat(*text, arguments.size() - 1);
    } catch (const CompileError& error) {
        throw tokens.error(arguments[0].begin, error.what());
    }
    std::string types;
    for (std::size_t i = 0; i < format.conversions.size(); ++i) {
        types += ", " + wanted_type(tokens, format.conversions[i], arguments[i + 1]);
    }
    const std::uint32_t site = sites.add(tokens[name].line, {}, std::move(format));
    replace_all(tokens, arguments[0], fmt::format("__kl::format<{}{}>()", site, types));
}

} // namespace

void rewrite_printing(Rewrite& rewrite, Sites& sites) {
    Tokens& tokens = rewrite.tokens;
    Names& words = rewrite.selection.words;
    const bool logs = words.contains("os_log") || words.contains("os_log_default");
    rewrite.for_each_token([&](std::size_t i) {
        const Token& token = tokens[i];
        const bool prints = token.is("printf") && token.owner == Token::Owner::library;
        const bool log = logs && tokens[i - 1].is(".") &&
                         tokens[i + 2].kind == Token::Kind::string &&
                         token.is_any({"log", "log_debug", "log_info", "log_error", "log_fault"});
        if ((prints || log) && tokens[i + 1].is("(")) {
            rewrite_call(tokens, i, sites);
            sites.prints = true;
            words.insert("__kl::format");
        }
    });
}

} // namespace kernlet::compiler::msl
