#include "compiler/emit/frames.hpp"

#include "compiler/debugging.hpp"
#include "compiler/read/source/source_text.hpp"
#include "core/text.hpp"

#include <utility>

namespace kernlet::compiler::emit {
namespace {

/// Gives a line an instruction of its own, for a breakpoint, though all the rest is inlined calls.
constexpr std::string_view anchor = "asm volatile(\"nop\"); ";

using Words = std::set<std::string_view>;

Words words_in(std::string_view text) {
    Words words;
    while (!text.empty()) {
        if (const std::string_view word = take_word(text); !word.empty()) {
            words.insert(word);
        } else if (!text.empty()) {
            // A directive holds the name of a file.
            text[0] == '#' ? void(take_line(text)) : text.remove_prefix(1);
        }
    }
    return words;
}

/// The number in a name such as "v12".
std::optional<std::uint32_t> number_after(char letter, std::string_view word) {
    const bool fits =
        word.size() > 1 && word[0] == letter && std::ranges::all_of(word.substr(1), is_digit);
    return fits ? std::optional(std::stoul(std::string(word.substr(1)))) : std::nullopt;
}

/// A name that C++ allows, and that hides none of `used`. glslang appends a function's parameters.
std::string function_name(std::string_view name, const Words& used) {
    static const Words reserved = words_in(
        "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t "
        "char32_t class compl const const_cast constexpr continue decltype default delete do "
        "double dynamic_cast else enum explicit export extern false float for friend goto if "
        "inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq "
        "private protected public register reinterpret_cast return short signed sizeof static "
        "static_assert static_cast struct switch template this thread_local throw true try "
        "typedef typeid typename union unsigned using virtual void volatile wchar_t while xor "
        "xor_eq Active at bits l m s");
    const std::string_view word = take_word(name);
    const bool may_be_macro = word.empty() || word[0] < 'a';
    return concat(may_be_macro ? "fn_" : "", word,
                  reserved.contains(word) || used.contains(word) ? "_" : "");
}

} // namespace

std::vector<const Call*> Frames::stack_of(BlockId block) const {
    const Code& code = spell_.code;
    std::vector<const Call*> stack;
    for (std::uint32_t call = code.keeps_calls ? code.blocks[block].call : 0; call != 0;
         call = code.calls[call].caller) {
        // The functions that passes add have no names.
        if (!code.calls[call].function.empty()) {
            stack.push_back(&code.calls[call]);
        }
    }
    return stack;
}

std::string Frames::directive(std::uint32_t line) const {
    const auto [file, original] = sites_.origin_of(line);
    return '\n' + (original == 0 ? line_directive("generated", 1) : line_directive(file, original));
}

std::string Frames::place_of(Value value) {
    if (stack_of(spell_.block).empty()) {
        return "";
    }
    const std::uint32_t before = std::exchange(line_, spell_.code[value].line);
    return concat(directive(line_), line_ != before ? anchor : "");
}

std::string Frames::enclose(BlockId block, std::string statements) {
    const auto stack = stack_of(block);
    if (stack.empty() || statements.empty()) {
        return statements;
    }
    std::string parameters = "const Place& at, Mask m, State& s", arguments = "at, m, s";
    std::vector<std::string> types;
    const Words words = words_in(statements);
    for (const std::string_view word : words) {
        std::string type, argument(word);
        if (const auto value = number_after('v', word)) {
            type = spell_.declared_type(*value) + '&';
        } else if (const auto region = number_after('r', word); !region) {
            continue;
        } else if (const auto kind = spell_.code.regions[*region].kind;
                   kind == Region::Kind::texture || kind == Region::Kind::sampler) {
            types.push_back(concat("class R", *region));
            type = concat("const R", *region, '&');
        } else {
            type = "u8*";
            argument = concat("bytes(", word, ')');
        }
        parameters += concat(", ", type, ' ', word);
        arguments += ", " + argument;
    }

    const std::string head = types.empty() ? "" : concat("template <", join(types), "> ");
    Words used = words_in(parameters);
    used.insert(words.begin(), words.end());
    std::string& text = definitions_[block] = "";
    std::string body = statements + "    ", call;
    // Each has a namespace of its own, since one name may stand twice in a stack.
    for (std::size_t depth = 0; depth < stack.size(); ++depth) {
        const std::string space = concat("block", block, '_', depth);
        const std::string name = function_name(stack[depth]->function, used);
        text +=
            concat(directive(0), "namespace ", space, " { ", head, "static KERNLET_INLINE void ",
                   name, '(', parameters, ") {", body, directive(0), "} }\n");
        call = concat(space, "::", name, '(', arguments, ");\n");
        body = concat(directive(stack[depth]->line),
                      entered_.insert(stack[depth]).second ? anchor : "", call);
    }
    return "    " + call;
}

std::string Frames::definitions() const {
    std::string text;
    for (const auto& [block, each] : definitions_) {
        text += each;
    }
    return text;
}

} // namespace kernlet::compiler::emit
