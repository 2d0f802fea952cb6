#include "compiler/read/msl/debugging.hpp"

#include "compiler/debugging.hpp"
#include "compiler/read/source/source_text.hpp"

#include <fmt/format.h>

#include <charconv>

namespace kernlet::compiler::msl {
namespace {

/// Tells metal/variables.h where the kernel's arguments lie, in the wrapper's names for them.
std::string declare_arguments(const Signature& signature) {
    std::string text = "const kl::thread_life life(thread); ";
    for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
        const Parameter& parameter = signature.parameters[i];
        if (parameter.source == Parameter::Source::binding) {
            const BindingKind kind = signature.bindings[parameter.binding].kind;
            if (kind != BindingKind::texture && kind != BindingKind::sampler) {
                text += fmt::format(
                    "kl::declare_argument<Kernel::parameter<{}>>({}, ex::Memory::{}, a{}); ", i,
                    parameter.binding + 1, kind == BindingKind::threadgroup ? "group" : "buffer",
                    parameter.binding);
            }
        }
    }
    return text;
}

} // namespace

std::string rewrite_for_reports(Rewrite& rewrite, const Signature& signature, Sites& sites) {
    for (const Binding& binding : signature.bindings) {
        sites.add_name(binding.name);
    }
    rewrite_printing(rewrite, sites);
    const Checks& checks = sites.checks;
    if (!checks.any()) {
        return {};
    }
    rewrite_accesses(rewrite, sites);
    std::string prologue = declare_arguments(signature);

    sites.needs_sanitizer = checks.race || checks.uninitialized;
    Names& words = rewrite.selection.words;
    words.insert("__kl::at");
    if (checks.watched()) {
        words.insert("__kl::watch");
    }
    if (sites.needs_sanitizer) {
        words.insert("__kl::sanitizer");
    }
    rewrite.macros += fmt::format("#define KERNLET_CHECK_BOUNDS {:d}\n"
                                  "#define KERNLET_WATCHED {:d}\n"
                                  "#define KERNLET_VARIABLES {}\n",
                                  checks.bounds, checks.watched(), sites.names.size());
    return prologue;
}

std::string with_original_lines(std::string_view printed, const Sites& sites) {
    constexpr std::string_view directive = "#line ";
    std::string text;
    for (std::uint32_t number = 1; !printed.empty();) {
        const std::string_view line = take_line(printed);
        if (line.starts_with(directive)) {
            std::from_chars(line.data() + directive.size(), line.data() + line.size(), number);
        } else if (const auto [file, original] = sites.origin_of(number++);
                   !trimmed(line).empty()) {
            text += fmt::format("{}{}\n", line_directive(file, std::max(original, 1U)), line);
        }
    }
    return text;
}

} // namespace kernlet::compiler::msl
