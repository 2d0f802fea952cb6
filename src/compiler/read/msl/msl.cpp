#include "compiler/read/msl/msl.hpp"

#include "compiler/debugging.hpp"
#include "compiler/read/msl/debugging.hpp"
#include "compiler/read/msl/diagnostics.hpp"
#include "compiler/read/msl/layouts.hpp"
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

bool uses_simd_groups(const Rewrite& rewrite) {
    bool found = false;
    rewrite.for_each_token(
        [&](std::size_t i) { found = found || names_simd_function(rewrite.tokens, i); });
    return found;
}

/// The macros that tell the launchers what the kernel needs.
std::string write_facts(const Rewrite& rewrite, const Signature& signature, const Program& program,
                        bool global_builtins) {
    const bool group_ids =
        std::ranges::any_of(signature.parameters, [](const Parameter& parameter) {
            return parameter.source == Parameter::Source::builtin &&
                   !matches(parameter.builtin, "thread_position_in_grid *_per_grid");
        });
    const std::pair<std::string_view, bool> facts[] = {
        {"CUDA", rewrite.target == Target::cuda},
        {"CPU", rewrite.target == Target::cpu},
        {"BARRIERS", rewrite.selection.words.contains("threadgroup_barrier")},
        {"SIMD", uses_simd_groups(rewrite)},
        {"MATRIX_LANES", std::ranges::any_of(rewrite.selection.words, is_matrix_name)},
        {"GROUP_IDS", group_ids || global_builtins},
        {"AMBIENT_THREAD", global_builtins}};
    std::string text = rewrite.macros;
    for (const auto& [name, holds] : facts) {
        text += fmt::format("#define KERNLET_{} {:d}\n", name, holds);
    }
    if (program.group_size) {
        text +=
            fmt::format("#define KERNLET_GROUP_SIZE {}\n", fmt::join(*program.group_size, ", "));
    }
    if (program.max_group_threads != 0) {
        text += fmt::format("#define KERNLET_MAX_GROUP_THREADS {}\n", program.max_group_threads);
    }
    return text;
}

} // namespace

std::vector<std::string> entries(const Preprocessed& source) {
    std::vector<std::string> names;
    for (Kernel& kernel : find_kernels(Module(source))) {
        names.push_back(std::move(kernel.name));
    }
    return names;
}

Program translate(const Preprocessed& source, const KernelOptions& options,
                  const Environment& environment) {
    Module module(source);
    Tokens& tokens = module.tokens;
    const std::vector<Kernel> kernels = find_kernels(module);
    if (const auto longer = with_instantiation(module, kernels, options.entry)) {
        Program program = translate(*longer, options, environment);
        program.includes = source.includes();
        return program;
    }
    const Kernel kernel = choose_kernel(module, kernels, options.entry);
    const Declaration& entry = *kernel.declaration;
    const Declaration& definition = definition_of(module, kernel);

    Program program{.language = Language::msl, .entry = kernel.name, .includes = source.includes()};
    program.checked = options.checked;
    Rewrite rewrite{module, tokens, module.select(entry), {}, environment.target, program.checked};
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
    const auto sites =
        new_sites(options, environment, Language::msl, source.files[0].name, &source);
    const std::string prologue = rewrite_for_reports(rewrite, signature, *sites);
    if (program.checked || sites->prints || sites->checks.any()) {
        program.sites = sites;
    }
    const bool for_debugger = sites->checks.any() && rewrite.target == Target::cpu;
    if (program.checked) {
        rewrite_checked_pointers(rewrite);
    }
    rewrite_address_spaces(rewrite);
    rewrite_swizzles(rewrite);
    rewrite_dialect(rewrite);
    const bool global_builtins = rewrite_global_builtins(rewrite) || program.sites;
    merge_overloads(rewrite);
    rewrite_initializers(rewrite);
    rewrite_conditionals(rewrite);
    rewrite.selection.words.insert({"__kl::macros", "__kl::layout_table"});
    program.read_layouts = [records = describe_records(rewrite)](auto& bindings, auto table) {
        read_layouts(records, bindings, table);
    };
    rewrite_integer_operators(rewrite);
    rewrite_conversions(rewrite);
    if (rewrite.target == Target::cuda && !program.checked && !sites->checks.any()) {
        rewrite_copies(rewrite);
    }
    if (rewrite.target == Target::cpu && uses_simd_groups(rewrite)) {
        mark_convergence(rewrite);
    }
    expose_kernel(tokens, entry, for_debugger);

    const PrintedToken name{tokens[definition.name].line, tokens[definition.name].column};
    std::vector<PrintedToken> printed;
    const std::string text = tokens.print(user_file, printed);
    program.code = fmt::format("{}{}{}{}#line 1 \"kernlet/entry\"\n{}",
                               write_facts(rewrite, signature, program, global_builtins),
                               library_before(rewrite.selection.words, environment.target),
                               for_debugger ? with_original_lines(text, *sites) : text,
                               library_after(environment.target),
                               write_wrapper(rewrite, entry, signature, prologue));
    program.explain_failure = [source, printed = std::move(printed), name](std::string_view log) {
        throw explain(source, log, printed, name);
    };
    return program;
}

} // namespace kernlet::compiler::msl
