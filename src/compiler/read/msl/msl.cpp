#include "compiler/read/msl/msl.hpp"

#include "compiler/read/msl/diagnostics.hpp"
#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/wrapper.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::compiler::msl {
namespace {

/// Reads what the attributes of a kernel say about its groups.
void read_group_limits(const Tokens& tokens, const Declaration& kernel, Constants& constants,
                       Program& program) {
    const Range head{kernel.range.begin, std::min(kernel.body, kernel.range.end - 1)};
    // A cap that depends on a template's parameters is only a lost hint.
    if (const Attribute* cap = tokens.attribute(head, "max_total_threads_per_threadgroup")) {
        if (const auto values = constants.try_evaluate(*cap); values.size() == 1 && values[0] > 0) {
            program.max_group_threads = values[0];
        }
    }
    if (const Attribute* size = tokens.attribute(head, "required_threads_per_threadgroup")) {
        const auto values = constants.try_evaluate(*size);
        if (values.empty() || values.size() > 3 || std::ranges::min(values) < 1 ||
            std::ranges::max(values) > 1024) {
            throw tokens.error(*size, "a group's size is up to three integers "
                                      "from 1 to 1024");
        }
        program.group_size = Extent{1, 1, 1};
        std::ranges::copy(values, program.group_size->begin());
    }
}

} // namespace

std::vector<std::string> entries(const Preprocessed& source) {
    std::vector<std::string> names;
    for (Kernel& kernel : find_kernels(Module(source))) {
        names.push_back(std::move(kernel.name));
    }
    return names;
}

Rewritten rewrite(const Preprocessed& source, const KernelOptions& options, const Checks& checks) {
    Module module(source);
    Tokens& tokens = module.tokens;
    const std::vector<Kernel> kernels = find_kernels(module);
    if (const auto longer = with_instantiation(module, kernels, options.entry)) {
        Rewritten result = rewrite(*longer, options, checks);
        result.program.includes = source.includes();
        return result;
    }
    const Kernel kernel = choose_kernel(module, kernels, options.entry);
    const Declaration& entry = *kernel.declaration;
    const Declaration& definition = definition_of(module, kernel);
    Program program{.language = Language::msl, .entry = kernel.name, .includes = source.includes()};

    Rewrite rewrite{module, tokens, module.select(entry)};
    rewrite.for_each_token([&](std::size_t i) {
        if (auto record = record_at(tokens, i)) {
            rewrite.records.push_back(std::move(*record));
        }
    });
    refuse_unsupported(rewrite);
    Constants constants(module, options.constants);
    const Signature signature = read_signature(module, definition, constants);
    program.bindings = signature.bindings;
    read_group_limits(tokens, definition, constants, program);
    read_group_limits(tokens, entry, constants, program);
    constants.apply(rewrite.selection);

    rewrite_address_spaces(rewrite);
    rewrite_swizzles(rewrite);
    rewrite_dialect(rewrite);
    rewrite_global_builtins(rewrite);
    merge_overloads(rewrite);
    pad_vectors(rewrite);
    rewrite_narrow_casts(rewrite);
    if (checks.barrier) {
        mark_returns(rewrite);
    }
    expose_kernel(tokens, entry);

    const PrintedToken name{tokens[definition.name].line, tokens[definition.name].column};
    std::vector<PrintedToken> printed;
    std::string text =
        fmt::format("#define KERNLET_ASSERTS {:d}\n{}{}{}}}\n#line 1 \"kernlet/entry\"\n{}",
                    checks.assertion, rewrite.macros, library_for(rewrite.selection.words),
                    tokens.print(user_file, printed), write_wrapper(entry, signature));
    const auto kept = std::make_shared<const Preprocessed>(source);
    return {std::move(text), std::move(program), kept, name.line,
            [kept, printed = std::move(printed), name](std::string_view log) {
                return explain(*kept, log, printed, name);
            }};
}

} // namespace kernlet::compiler::msl
