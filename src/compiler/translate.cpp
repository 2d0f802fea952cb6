#include "compiler/translate.hpp"
#include "compiler/msl/msl.hpp"
#include "compiler/source/language.hpp"
#include "compiler/source/source_text.hpp"
#include "compiler/spirv/spirv.hpp"
#include "compiler/spirv/tools.hpp"
#include "compiler/wgsl/naga.hpp"
#include "core/text.hpp"
#include "platform/threads.hpp"

#include <algorithm>

namespace kernlet::shader {
namespace {

/// The compiler's first complaint, without the generated code that it quotes.
std::string_view first_error(std::string_view log) {
    const auto at = log.find("error");
    log.remove_prefix(at == log.npos ? 0 : at);
    return take_line(log);
}

/// Takes naga's MSL for `program` on to C++.
Program through_msl(const Program& program, NagaShader::Output output, const std::string& file,
                    const Environment& environment) {
    Preprocessed generated{.text = std::move(output.code), .files = {{file, ""}}};
    generated.origins.resize(std::ranges::count(generated.text, '\n'));
    const msl::Generated facts{program.bindings, output.whole_group
                                                     ? Extent{1, 1, 1}
                                                     : program.group_size.value_or(Extent{})};
    Program result = msl::translate(generated, {.entry = "entry"}, environment, &facts);
    result.language = program.language;
    result.group_size = program.group_size;
    result.entry = program.entry;
    result.includes = program.includes;
    result.explain_failure = [file, device = environment.device](std::string_view log) {
        throw CompileError(concat(
            file, ": the shader is valid, but kernlet's translation of it did not compile for ",
            device, " (", first_error(log), ')'));
    };
    return result;
}

Program translate_text(const Preprocessed& source, Language language, const KernelOptions& options,
                       const Environment& environment) {
    const std::string& file = source.files[0].name;
    NagaShader shader(source, language);
    Program program{.language = language,
                    .entry = choose_entry(shader.entries(), options.entry, file),
                    .includes = source.includes()};
    program.bindings = shader.bindings(program.entry);
    auto output =
        shader.emit(program, set_constants(shader.constants(), options, file), environment);
    check_group(output.group_size, output.group_memory, environment, file);
    program.group_size = output.group_size;
    if (environment.target != Target::spirv) {
        return through_msl(program, std::move(output), file, environment);
    }
    // With unusual number types naga accepts a few things that Vulkan lacks, such as sin of an f64.
    // The validator's time grows faster than the code, so it is spared otherwise.
    const spirv::Words words = spirv::words_of(output.code, file);
    if (const auto fault =
            spirv::has_unusual_numbers(words) ? spirv::first_fault(words, false) : std::nullopt) {
        throw source.error(0, concat("Vulkan does not allow something in this shader: ", *fault));
    }
    program.code = std::move(output.code);
    return program;
}

Program translate_spirv(const Source& source, const KernelOptions& options,
                        const Environment& environment) {
    Program program = spirv::load(source, options, environment);
    if (environment.target == Target::spirv) {
        return program;
    }
    const std::string file = name_of(source);
    const Preprocessed module{.text = std::move(program.code), .files = {{file, ""}}};
    auto output = NagaShader(module, Language::spirv).emit(program, {}, environment);
    check_group(program.group_size.value_or(Extent{}), output.group_memory, environment, file);
    return through_msl(program, std::move(output), file, environment);
}

Program translate_msl(const Source& source, KernelOptions options, const Environment& environment) {
    if (environment.target == Target::spirv) {
        throw CompileError(concat(name_of(source), ": ", environment.device,
                                  " cannot run MSL. Use the device \"cuda\" or \"cpu\"."));
    }
    const Preprocessed text = preprocess(source, Language::msl, options);
    options.entry = choose_entry(msl::entries(text), options.entry, name_of(source));
    return msl::translate(text, options, environment);
}

} // namespace

Program translate(const Source& source, const KernelOptions& options,
                  const Environment& environment) {
    Program program;
    platform::on_large_stack([&] {
        switch (const Language language = language_of(source, options)) {
        case Language::spirv: program = translate_spirv(source, options, environment); break;
        case Language::msl: program = translate_msl(source, options, environment); break;
        default:
            program = translate_text(preprocess(source, language, options), language, options,
                                     environment);
        }
    });
    return program;
}

} // namespace kernlet::shader

std::vector<std::string> kernlet::entries(const Source& source, const KernelOptions& options) {
    using namespace shader;
    std::vector<std::string> names;
    platform::on_large_stack([&] {
        const Language language = language_of(source, options);
        if (language == Language::spirv) {
            names = spirv::entries(source);
            return;
        }
        const Preprocessed text = preprocess(source, language, options);
        names =
            language == Language::msl ? msl::entries(text) : NagaShader(text, language).entries();
    });
    return names;
}
