#include "compiler/translate.hpp"

#include "compiler/debugging.hpp"
#include "compiler/flat/flatten/flatten.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"
#include "compiler/flat/tiles/tiles.hpp"
#include "compiler/read/glsl/glsl.hpp"
#include "compiler/read/msl/front_end.hpp"
#include "compiler/read/slang/slang.hpp"
#include "compiler/read/source/language.hpp"
#include "compiler/read/source/source_text.hpp"
#include "compiler/read/wgsl/wgsl.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/spirv.hpp"
#include "compiler/spirv/tools.hpp"
#include "compiler/write/write.hpp"
#include "core/extent.hpp"
#include "platform/threads.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler {
namespace {

/// The compiler's first complaint, without the generated code that it quotes.
std::string_view first_error(std::string_view log) {
    const auto at = log.find("error");
    log.remove_prefix(at == log.npos ? 0 : at);
    return take_line(log);
}

spirv::Shader read_wgsl(const Preprocessed& text, const KernelOptions& options,
                        const Environment& environment) {
    wgsl::Compiled compiled = wgsl::compile(text, options, environment);
    return {{compiled.words, text.files[0].name},
            {.entry = std::move(compiled.entry),
             .bindings = std::move(compiled.bindings),
             .group_size = compiled.group_size}};
}

std::string for_vulkan(const spirv::Module& module, Language language) {
    const spirv::Words words = module.words();
    // With unusual number types naga accepts a few things that Vulkan lacks.
    // The validator's time grows faster than the code, so it is spared otherwise.
    if (const auto fault = language == Language::wgsl && spirv::has_unusual_numbers(words)
                               ? spirv::first_fault(words, false)
                               : std::nullopt) {
        throw module.error(
            fmt::format("Vulkan does not allow something in this shader: {}", *fault));
    }
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
}

void for_cuda(flat::Code code, Program& program, const Environment& gpu, Stages& stages,
              const std::string& file) {
    flat::lay_out_launch(code, program, Target::cuda);
    const auto form = [gpu](flat::Code& own, const Program& described, bool looping, Stages& seen) {
        flat::lower_for_cuda(own, described, gpu, looping, seen);
        write::Written written = write::write_ptx(own, described, gpu.capability);
        seen.note("kernel.ptx", [&] { return written.text; });
        return written;
    };
    program.looping_form = [form, file, kept = std::make_shared<const flat::Code>(code),
                            described = Program{.language = program.language,
                                                .entry = program.entry,
                                                .bindings = program.bindings,
                                                .slots = program.slots}] {
        std::string text;
        platform::on_large_stack([&] {
            Stages seen(file, described.entry);
            flat::Code own = *kept;
            text = form(own, described, true, seen).text;
        });
        return text;
    };
    program.waits_for_last = gpu.capability >= flat::overlapping_capability;
    write::Written written = form(code, program, false, stages);
    program.has_parts = flat::has_parts(code);
    program.code = std::move(written.text);
    program.group_memory = written.group_memory;
}

void for_cpu(flat::Code code, Program& program, Sites& sites, const Environment& host,
             Stages& stages) {
    flat::lower_for_cpu(code, program, sites, host, stages);
    write::Written written = write::write_llvm(code, sites, host);
    stages.note("kernel.ll", [&] { return written.text; });
    program.code = std::move(written.text);
    program.group_memory = written.group_memory;
}

/// Fills `text`, except for SPIR-V.
spirv::Shader read_module(const Source& source, Language language, const KernelOptions& options,
                          const Environment& environment, Preprocessed& text) {
    const std::string file = name_of(source);
    if (language == Language::spirv) {
        return spirv::load(spirv::words_of(source.code, file), language, file, options,
                           environment);
    }
    if (slang::reads(language)) {
        return slang::read(source, language, options, environment, text);
    }
    text = preprocess(source, language, options);
    return language == Language::wgsl ? read_wgsl(text, options, environment)
                                      : spirv::load(glsl::compile(text, options, environment),
                                                    language, file, options, environment);
}

/// Runs the passes on SPIR-V. `text` is null for that language.
std::shared_ptr<Sites> pass(spirv::Shader& shader, const Preprocessed* text,
                            const KernelOptions& options, const Environment& environment,
                            Stages& stages) {
    auto& [module, program] = shader;
    check_subgroup_size(options.subgroup_size, program.group_size.value_or(Extent{}), environment,
                        module.file());
    program.subgroup_size = std::max(program.subgroup_size, options.subgroup_size);
    const auto as_text = [&] { return spirv::disassemble(shader.module.words()); };
    stages.note("read.spvasm", as_text);
    auto sites = new_sites(options, environment, program.language, module.file(), text);
    passes::run_passes(module, program, *sites, options, environment);
    stages.note("passes.spvasm", as_text);
    program.sites = sites->takes_bindings || sites->checks.any() ? sites : nullptr;
    return sites;
}

/// Every language goes this way, once it is a module.
Program finish(spirv::Shader shader, const Preprocessed* text, const KernelOptions& options,
               const Environment& environment, Stages& stages) {
    const std::shared_ptr<Sites> sites = pass(shader, text, options, environment, stages);
    auto& [module, program] = shader;
    const std::string& file = module.file();
    if (environment.target == Target::spirv) {
        program.code = for_vulkan(module, program.language);
        return std::move(program);
    }
    flat::Code code = flat::flatten(module, program, environment.target,
                                    environment.target == Target::cpu ? sites->checks : Checks());
    stages.note("flatten", code);
    const flat::Unrolling unrolling = environment.target != Target::cuda ? flat::Unrolling()
                                      : module.tile_layouts.empty()      ? flat::unrolling_on_cuda
                                                                    : flat::unrolling_for_tiles;
    flat::optimize(code, stages, unrolling);
    if (!module.tile_layouts.empty()) {
        flat::lower_tiles(code, program, environment, file, stages);
    }
    if (environment.target == Target::cuda) {
        for_cuda(std::move(code), program, environment, stages, file);
    } else {
        for_cpu(std::move(code), program, *sites, environment, stages);
    }
    program.explain_failure = [file, device = environment.device](std::string_view log) {
        throw CompileError(fmt::format(
            "{}: the shader is valid, but kernlet's translation of it did not compile for {} ({})",
            file, device, first_error(log)));
    };
    return std::move(program);
}

/// With an array of bindings, it takes the usual form only as far as errors may show.
Program translate_module(const Source& source, Language language, const KernelOptions& options,
                         const Environment& environment) {
    const auto text = std::make_shared<Preprocessed>();
    const Preprocessed* const lines = language == Language::spirv ? nullptr : text.get();
    spirv::Shader shader = read_module(source, language, options, environment, *text);
    shader.program.language = language;
    shader.program.includes = text->includes();
    if (std::ranges::none_of(shader.program.bindings,
                             [](const Binding& each) { return each.count.has_value(); })) {
        Stages stages(name_of(source), shader.program.entry);
        return finish(std::move(shader), lines, options, environment, stages);
    }
    Program program = shader.program;
    add_usual_lists(program.bindings, program.usual_form);
    const auto with_elements =
        [kept = std::make_shared<const spirv::Shader>(std::move(shader))](const Form& form) {
            spirv::Shader copy = *kept;
            add_elements(copy.program.bindings, form);
            return copy;
        };
    spirv::Shader trial = with_elements(program.usual_form);
    Stages unseen;
    pass(trial, lines, options, environment, unseen);
    program.specialize = [with_elements, text, lines, options, environment](const Form& form) {
        Program made;
        platform::on_large_stack([&] {
            spirv::Shader own = with_elements(form);
            Stages stages(own.module.file(), own.program.entry);
            made = finish(std::move(own), lines, options, environment, stages);
        });
        return made;
    };
    return program;
}

std::shared_ptr<const msl::Front> read_msl(const Source& source, const KernelOptions& options,
                                           const Environment& environment) {
    return std::make_shared<const msl::Front>(
        preprocess(source, Language::msl, options), options, environment,
        checks_for(options, environment, Language::msl, name_of(source)));
}

Program specialize(const msl::Front& front, const Form& form, const KernelOptions& options,
                   const Environment& environment) {
    Stages stages(front.source().files[0].name, front.declared().entry);
    front.note_text(stages);
    spirv::Shader shader = front.import(form, environment);

    return finish(std::move(shader), &front.source(), options, environment, stages);
}

/// Takes the usual form as far as errors may show, and learns from it what forms must tell apart.
Program translate_msl(const Source& source, const KernelOptions& options,
                      const Environment& environment) {
    const auto front = read_msl(source, options, environment);
    Program program = front->declared();
    program.usual_form = front->usual_form(environment.limits);
    spirv::Shader trial = front->import(program.usual_form, environment);
    Stages unseen;
    KernelOptions own = options;
    own.exact = false;
    pass(trial, &front->source(), own, environment, unseen);
    program.knows_of_groups = trial.program.knows_of_groups;
    program.own_group_memory = trial.program.own_group_memory;
    for (std::size_t i = 0; i < program.bindings.size(); ++i) {
        const Binding& seen = trial.program.bindings[i];
        program.bindings[i].writable = seen.writable;
        program.bindings[i].widest_access = seen.widest_access;
        program.bindings[i].is_examined = seen.is_examined;
    }
    for (const Binding& seen : trial.program.bindings) {
        if (seen.element) {
            program.bindings[seen.element->array].is_examined |= seen.is_examined;
        }
    }
    // One that knows of groups ends its spare threads itself.
    own.exact = !program.knows_of_groups;
    program.specialize = [front, options = std::move(own), environment](const Form& form) {
        Program made;
        platform::on_large_stack([&] { made = specialize(*front, form, options, environment); });
        return made;
    };
    return program;
}

std::string msl_to_file(const Source& source, const KernelOptions& options, Environment environment,
                        const std::optional<Extent>& group_size) {
    const auto front = read_msl(source, options, environment);
    const Program& declared = front->declared();
    Form form = front->usual_form(environment.limits);
    form.group_size = group_size.value_or(form.group_size);
    if (form.group_size != declared.group_size.value_or(form.group_size) ||
        (declared.max_group_threads != 0 && volume(form.group_size) > declared.max_group_threads)) {
        throw ArgumentError(fmt::format("{}: the attributes of '{}' do not allow that group size.",
                                        name_of(source), declared.entry));
    }
    if (!environment.is_any) {
        return specialize(*front, form, options, environment).code;
    }
    environment.target = Target::spirv;
    environment.driver = Driver::other;
    for (const char* optional :
         {"atomic_f32", "float_controls", "subnormals", "group_memory_blocks"}) {
        environment.features.erase(optional);
    }
    auto [module, program] = front->import(form, environment);
    for (const Binding& binding : program.bindings) {
        if (binding.kind == BindingKind::sampler || binding.kind == BindingKind::threadgroup ||
            binding.is_examined || binding.is_addressed || binding.count) {
            throw module.error(fmt::format("the code depends on what a launch passes for '{}', so "
                                           "it cannot be one file of SPIR-V",
                                           binding.name));
        }
    }
    passes::keep_entry(module, program.entry);
    passes::expand_guards(module, environment.features);
    module.extensions.insert("SPV_KHR_non_semantic_info");
    return for_vulkan(module, Language::msl);
}

} // namespace

Program translate(const Source& source, const KernelOptions& options,
                  const Environment& environment) {
    Program program;
    platform::on_large_stack([&] {
        const Language language = language_of(source, options);
        program = language == Language::msl
                      ? translate_msl(source, options, environment)
                      : translate_module(source, language, options, environment);
    });
    return program;
}

std::string translate_to_file(const Source& source, const KernelOptions& options,
                              const Environment& environment,
                              const std::optional<Extent>& group_size) {
    std::string code;
    platform::on_large_stack([&] {
        const Language language = language_of(source, options);
        if (language == Language::msl) {
            code = msl_to_file(source, options, environment, group_size);
            return;
        }
        if (group_size) {
            throw ArgumentError(fmt::format(
                "{}: only MSL leaves its group size open. Leave it out.", name_of(source)));
        }
        if (!environment.is_any) {
            Program program = translate_module(source, language, options, environment);
            code = program.specialize ? program.specialize(program.usual_form).code : program.code;
            return;
        }
        Preprocessed text;
        auto [module, program] = read_module(source, language, options, environment, text);
        passes::keep_entry(module, program.entry);
        // What these languages promise, SPIR-V has to say.
        if (zeroes_variables(language)) {
            passes::zero_variables(module, true);
        }
        code = for_vulkan(module, language);
    });
    return code;
}

} // namespace kernlet::compiler

std::vector<std::string> kernlet::entries(const Source& source, const KernelOptions& options) {
    using namespace compiler;
    std::vector<std::string> names;
    platform::on_large_stack([&] {
        const Language language = language_of(source, options);
        if (language == Language::spirv || slang::reads(language)) {
            names = language == Language::spirv ? spirv::entries(source)
                                                : slang::entries(source, language, options);
            return;
        }
        const Preprocessed text = preprocess(source, language, options);
        names = language == Language::msl    ? msl::entries(text)
                : language == Language::wgsl ? wgsl::entries(text)
                                             : std::vector<std::string>{"main"};
    });
    return names;
}
