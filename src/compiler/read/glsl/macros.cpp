#include "compiler/read/glsl/macros.hpp"

#include "compiler/read/source/source_text.hpp"

#include <glslang/MachineIndependent/localintermediate.h>
#include <glslang/MachineIndependent/parseVersions.h>

namespace kernlet::compiler::glsl {
namespace {

/// Only glslang's parser can list the macros, and this is the least of one.
class MacroLister final : public glslang::TParseVersions {
  public:
    using TParseVersions::TParseVersions;
    using Place = const glslang::TSourceLoc&;
    void error(Place, const char*, const char*, const char*, ...) override {}
    void warn(Place, const char*, const char*, const char*, ...) override {}
    void ppError(Place, const char*, const char*, const char*, ...) override {}
    void ppWarn(Place, const char*, const char*, const char*, ...) override {}
};

std::map<std::string, std::string> glslang_macros() {
    glslang::TIntermediate tree(EShLangCompute);
    TInfoSink log;
    glslang::SpvVersion target;
    target.spv = glslang::EShTargetSpv_1_3;
    target.vulkanGlsl = 100;
    std::string lines;
    MacroLister(tree, 460, ECoreProfile, target, EShLangCompute, log, false, EShMsgDefault)
        .getPreamble(lines);

    std::map<std::string, std::string> macros;
    for (std::string_view rest = lines; !rest.empty();) {
        auto line = take_line(rest).substr(std::string_view("#define").size());
        const std::string name(take_word(line));
        macros[name] = trimmed(line);
    }
    return macros;
}

} // namespace

std::map<std::string, std::string> predefined_macros(std::string_view text) {
    static const auto common = glslang_macros();
    auto macros = common;
    macros["__VERSION__"] = "450";
    while (!text.empty()) {
        auto line = trimmed(take_line(text));
        if (line.starts_with('#') && (line.remove_prefix(1), take_word(line) == "version")) {
            macros["__VERSION__"] = take_word(line);
            if (take_word(line) == "es") {
                macros.erase("GL_core_profile");
                macros["GL_ES"] = macros["GL_es_profile"] = "1";
            }
            break;
        }
    }
    return macros;
}

} // namespace kernlet::compiler::glsl
