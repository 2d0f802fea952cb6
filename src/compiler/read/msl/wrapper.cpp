#include "compiler/read/msl/wrapper.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::compiler::msl {
namespace {

using Source = Parameter::Source;

/// The wrapper's parameter for a binding, and the kernel's argument.
std::pair<std::string, std::string> bind(const Binding& binding, const std::string& type,
                                         std::size_t position) {
    const std::string name = fmt::format("a{}", position);
    if (binding.kind == BindingKind::texture || binding.kind == BindingKind::sampler) {
        return {fmt::format("const kl::resource<kl::value_of<{}>>::tag* {}", type, name),
                fmt::format("kl::resource<kl::value_of<{}>>::of({})", type, name)};
    }
    return {fmt::format("{} {}", type, name), name};
}

} // namespace

void expose_kernel(Tokens& tokens, const Declaration& entry) {
    std::size_t name = entry.name;
    const std::size_t end = entry.specifiers().end;
    if (entry.kind == Declaration::Kind::instantiation) {
        while (tokens[name - 1].is("::")) {
            name -= is_global_scope(tokens, name - 1) ? 1 : 2;
        }
        // `template R f<A>(P);` becomes `typedef R __signature(P);`, which picks the overload. The
        // name moves behind it, so the parameters must move before it.
        tokens.replace(entry.head, "typedef");
        tokens.insert_before(
            name,
            fmt::format("__signature{}; using __kernel = __kl::kernel_function<__signature, &",
                        tokens.edited({end, entry.range.end - 1})));
        tokens.erase({end, entry.range.end - 1});
        tokens.replace(entry.range.end - 1, ">;");
        return;
    }
    // Under its own name it might overload a function of the user's or of the library.
    if (!entry.is_template()) {
        tokens.replace(name, "__entry_point");
    }
    const std::string function = tokens.edited({name, end});
    tokens.insert_after(entry.range.end - 1,
                        fmt::format("using __kernel = __kl::kernel_function<decltype({}), &{}>;",
                                    function, function));
}

std::string write_wrapper(const Declaration& entry, const Signature& signature) {
    std::vector<std::string> parameters(signature.bindings.size()), arguments;
    std::string needs;
    for (const Parameter& parameter : signature.parameters) {
        const std::string type = fmt::format("Kernel::parameter<{}>", arguments.size());
        std::string& argument = arguments.emplace_back(
            parameter.source == Source::builtin
                ? fmt::format("kl::builtin_value<{}>(kl::built_in::{})", type, parameter.builtin)
                : fmt::format("kl::absent<{}>()", type));
        if (parameter.binding != none) {
            const auto [taken, given] =
                bind(signature.bindings[parameter.binding], type, parameter.binding);
            parameters[parameter.binding] = taken;
            argument = parameter.source == Source::binding ? given : argument;
            needs +=
                fmt::format("static_assert(kl::instantiates<decltype(a{})>); ", parameter.binding);
        }
    }
    return fmt::format(
        "namespace kl = kernlet::msl::__kl; using Kernel = kernlet::msl::{}__kernel; "
        "extern \"C\" void kernlet_main({}) {{ {}if (kl::built_in::is_wanted()) Kernel::call({}); "
        "}}\n",
        entry.scope, fmt::join(parameters, ", "), needs, fmt::join(arguments, ", "));
}

} // namespace kernlet::compiler::msl
