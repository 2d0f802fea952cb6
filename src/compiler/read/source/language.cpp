#include "compiler/read/source/language.hpp"

#include "compiler/read/source/source_text.hpp"
#include "core/input_limits.hpp"
#include "platform/paths.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace kernlet::compiler {
namespace {

namespace fs = std::filesystem;

std::string suffix_of(const fs::path& path) {
    std::string suffix = platform::to_text(path.extension());
    std::ranges::transform(suffix, suffix.begin(), [](unsigned char c) { return std::tolower(c); });
    return suffix;
}

std::optional<Language> by_suffix(const fs::path& path) {
    static const std::map<std::string, Language> languages = {
        {".wgsl", Language::wgsl},   {".metal", Language::msl}, {".msl", Language::msl},
        {".spv", Language::spirv},   {".comp", Language::glsl}, {".glsl", Language::glsl},
        {".slang", Language::slang}, {".hlsl", Language::hlsl}};
    const auto found = languages.find(suffix_of(path));
    return found == languages.end() ? std::nullopt : std::optional(found->second);
}

/// Throws for the suffix of a language that kernlet does not read.
void refuse_other_language(std::string_view suffix, const std::string& file) {
    static const std::map<std::string_view, std::string_view> advice = {
        {".cl", "OpenCL C. Port the kernel to MSL, which is nearest: `device` for `__global`, and "
                "[[thread_position_in_grid]] for get_global_id. Or run it with PyOpenCL."},
        {".cu",
         "CUDA C++. Port the kernel to MSL, which is C++ too and runs on the device \"cuda\". "
         "Or run it with CuPy's RawKernel, which takes kernlet's buffers by DLPack."},
        {".wesl", "WESL. Link it into one WGSL file with WESL's own tool, and pass that. Or write "
                  "its imports as #include."}};
    if (const auto found = advice.find(suffix); found != advice.end()) {
        throw CompileError(fmt::format("{}: kernlet does not read {}", file, found->second));
    }
}

/// The language of the first phrase that only one language has.
std::optional<Language> by_text(std::string_view text, const std::string& file) {
    // Slang has MSL's attributes and namespaces too.
    std::optional<Language> likely;
    for (char before = 0; !text.empty();) {
        if (text.starts_with("//")) {
            take_line(text);
        } else if (text.starts_with("/*")) {
            text.remove_prefix(std::min(text.find("*/", 2), text.size()));
        } else if (text.starts_with("[[")) {
            likely = Language::msl;
            text.remove_prefix(2);
        } else if (is_word(text[0])) {
            const auto word = take_word(text);
            std::string_view rest = text;
            const auto next = take_word(rest);
            if (before == '[' && (word == "numthreads" || word == "shader") && next.empty() &&
                rest.starts_with('(')) {
                return Language::slang;
            }
            if (word == "metal_stdlib" || (word == "kernel" && next == "void")) {
                return Language::msl;
            }
            if (likely || (word == "namespace" && !next.empty())) {
                likely = Language::msl;
                before = 0;
                continue;
            }
            if (word == "__kernel" || word == "__global__") {
                refuse_other_language(word == "__kernel" ? ".cl" : ".cu", file);
            }
            if ((before == '#' && word == "version") ||
                (word == "layout" && next.empty() && rest.starts_with('('))) {
                return Language::glsl;
            }
            if (before == '@' || (word == "fn" && !next.empty())) {
                return Language::wgsl;
            }
            if (before == '#' && word == "include") {
                const auto name = trimmed(take_line(rest));
                if (const auto language = by_suffix(name.substr(0, name.size() - 1))) {
                    return language;
                }
            }
            before = 0;
        } else {
            before = text[0] == ' ' ? before : text[0];
            text.remove_prefix(1);
        }
    }
    return likely;
}

void refuse_file_name(std::string_view text) {
    text = trimmed(text);
    if (text.empty() || text.size() > 4096 || text.find_first_of("\n;{#") != text.npos) {
        return;
    }
    std::error_code ignored;
    if (const fs::path path = platform::to_path(text);
        by_suffix(path) || fs::is_regular_file(path, ignored)) {
        throw CompileError(
            fmt::format("'{}' looks like a file name, but text is taken as the shader itself. Pass "
                        "a pathlib.Path, or std::filesystem::path in C++.",
                        text));
    }
}

} // namespace

std::string name_of(const Source& source) {
    return source.path.empty() ? "<source>" : platform::to_text(source.path);
}

} // namespace kernlet::compiler

kernlet::Language kernlet::language_of(const Source& source, const KernelOptions& options) {
    using namespace compiler;
    const std::string_view code = source.code;
    if (code.size() > input_limits::source_size) {
        throw CompileError(fmt::format("{}: the shader is larger than the limit of {} MiB",
                                       compiler::name_of(source), input_limits::source_size >> 20));
    }
    auto language = options.language;
    if (!language) {
        refuse_other_language(suffix_of(source.path), compiler::name_of(source));
        const bool magic =
            code.starts_with("\x03\x02\x23\x07") || code.starts_with("\x07\x23\x02\x03");
        language = source.binary || magic ? Language::spirv : by_suffix(source.path);
    }
    if (source.path.empty() && !source.binary) {
        refuse_file_name(code);
    }
    if (language != Language::spirv) {
        require_text(code, compiler::name_of(source));
    }
    if (language = language ? language : by_text(code, compiler::name_of(source)); !language) {
        throw CompileError(
            fmt::format("{}: found no compute entry point in WGSL, MSL, GLSL or Slang. If "
                        "there is one, name the language.",
                        compiler::name_of(source)));
    }
    return *language;
}
