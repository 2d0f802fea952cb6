#include "compiler/read/msl/front_end.hpp"

#include "compiler/clang.hpp"
#include "compiler/interface.hpp"
#include "compiler/read/llvm/import.hpp"
#include "compiler/read/msl/diagnostics.hpp"
#include "compiler/read/msl/layouts.hpp"
#include "compiler/spirv/capabilities.hpp"
#include "compiler/type_builder.hpp"
#include "platform/files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace kernlet::compiler::msl {
namespace {

/// This target has Metal's sizes, computes in half and bfloat, and passes every struct by address.
/// The debug information holds the lines, and the layouts of the bindings.
constexpr const char* flags[] = {"--target=spir64",
                                 "-x",
                                 "c++",
                                 "-std=c++17",
                                 "-nostdinc",
                                 "-w",
                                 "-S",
                                 "-emit-llvm",
                                 "-O0",
                                 "-Xclang",
                                 "-disable-llvm-passes",
                                 "-g",
                                 "-fstandalone-debug",
                                 "-fno-discard-value-names",
                                 "-fno-exceptions",
                                 "-fno-rtti",
                                 "-fno-threadsafe-statics",
                                 "-fno-c++-static-destructors",
                                 "-fno-strict-return",
                                 "-fmerge-all-constants",
                                 "-ffp-contract=off",
                                 "-Wno-narrowing"};

/// The text of LLVM IR changes from one version to the next.
constexpr std::string_view other_version = "kernlet_needs_another_clang";

std::string run_clang(const Rewritten& kernel) {
    const Clang clang = Clang::find("MSL");
    const platform::TemporaryFolder workspace;
    Clang::Words words(std::begin(flags), std::end(flags));
    words.push_back(clang.save(
        fmt::format("#if __clang_major__ != 22\n#error {}\n#endif\n{}", other_version, kernel.text),
        workspace.path / "kernel.cpp"));
    if (const auto log = clang.compile(words, workspace.path / "kernel.ll", kernel.program.entry)) {
        if (log->find(fmt::format("error: {}", other_version)) != log->npos) {
            throw DeviceError(fmt::format("MSL needs clang 22, and found another version. Run pip "
                                          "install {}, and unset KERNLET_CLANG.",
                                          Clang::pinned));
        }
        throw kernel.explain(*log);
    }
    return Clang::read_text(workspace.path / "kernel.ll");
}

/// A back end sees only what is left of the bindings once a form has fixed the rest.
void bind_for_back_end(Binding& binding, std::uint32_t position, const Form::Argument& argument) {
    binding.group = 0;
    binding.index = position;
    binding.used &= !argument.is_null && binding.kind != BindingKind::sampler &&
                    binding.kind != BindingKind::threadgroup;
    binding.kind = binding.kind == BindingKind::uniform ? BindingKind::storage : binding.kind;
    binding.overlaps = argument.overlaps;
    if (binding.texture.dimension == TextureDimension::cube) {
        binding.texture.dimension = TextureDimension::d2_array;
    }
}

} // namespace

Front::Front(const Preprocessed& source, const KernelOptions& options,
             const Environment& environment, const Checks& checks)
    : rewritten_(rewrite(source, options, checks)), checks_(checks) {
    const auto make = [&] { return run_clang(rewritten_); };
    try {
        unit_ = std::make_unique<llvm::Unit>(
            environment.cached
                ? environment.cached(fmt::format("{} {} {}", Clang::pinned, fmt::join(flags, " "),
                                                 rewritten_.text),
                                     make)
                : make(),
            user_file);
        read_layouts(*unit_, rewritten_.program.bindings);
    } catch (const llvm::Refusal& refusal) {
        throw error_for(refusal);
    }
}

CompileError Front::error_for(const llvm::Refusal& refusal) const {
    return source().error(refusal.line != 0 ? refusal.line : rewritten_.line, refusal.message);
}

void Front::note_text(Stages& stages) const {
    stages.note("rewrite.cpp", [&] { return rewritten_.text; });
    stages.note("clang.ll", [&] { return unit_->text(); });
}

Form Front::usual_form(const Limits& limits) const {
    const Program& program = declared();
    const std::uint64_t most =
        program.max_group_threads != 0 ? program.max_group_threads : limits.max_group_threads;
    const std::uint64_t for_tiles = llvm::tile_threads(*unit_);
    const std::uint64_t threads =
        for_tiles != 0 && for_tiles != ~0U
            ? for_tiles
            : std::bit_floor(std::min({Form::usual_threads, most, limits.max_group_threads}));
    Form form{program.group_size.value_or(Extent{threads, 1, 1})};
    for (const Binding& binding : program.bindings) {
        // Whole runs in a buffer, one level of four channels, and a little group memory.
        form.arguments.push_back({binding.type                               ? 16U
                                  : binding.kind == BindingKind::texture     ? 1U + 4 * 256
                                  : binding.kind == BindingKind::threadgroup ? 1024U
                                                                             : 0U});
    }
    add_usual_lists(program.bindings, form);
    return form;
}

spirv::Shader Front::import(Form form, const Environment& environment) const {
    const std::string& file = source().files[0].name;
    Program program = declared();
    add_elements(program.bindings, form);
    if (std::ranges::any_of(program.bindings, [](const Binding& each) {
            return each.used && each.type && holds_pointers(*each.type);
        })) {
        const TypeBuilder types(Language::msl);
        program.own_addresses = program.bindings.size();
        program.bindings.push_back(
            {.name = "kernlet_own_addresses",
             .type = types.array(types.scalar(Scalar::uint64), declared().bindings.size(), 8)});
        form.arguments.push_back({8});
    }
    try {
        spirv::Module module = llvm::import(*unit_, form, environment, checks_, file, program);
        spirv::check_capabilities(module, module.entry(), environment);
        check_group(form.group_size, program.own_group_memory, environment, file);
        if (program.own_addresses &&
            std::ranges::none_of(program.bindings, &Binding::is_addressed)) {
            program.own_addresses.reset();
            program.bindings.pop_back();
        }
        for (std::uint32_t i = 0; i < program.bindings.size(); ++i) {
            bind_for_back_end(program.bindings[i], i, form.arguments[i]);
        }
        return {std::move(module), std::move(program)};
    } catch (const llvm::Refusal& refusal) {
        throw error_for(refusal);
    }
}

} // namespace kernlet::compiler::msl
