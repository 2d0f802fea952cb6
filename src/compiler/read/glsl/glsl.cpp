#include "compiler/read/glsl/glsl.hpp"

#include "compiler/read/glsl/blocks.hpp"
#include "compiler/read/glsl/declarations.hpp"
#include "compiler/read/glsl/folding.hpp"
#include "compiler/read/glsl/messages.hpp"
#include "compiler/read/glsl/sizes.hpp"
#include "compiler/read/glsl/slots.hpp"
#include "compiler/read/source/source_text.hpp"

#include <SPIRV/GlslangToSpv.h>
#include <glslang/MachineIndependent/localintermediate.h>
#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>

#include <fmt/format.h>

#include <new>
#include <stdexcept>

namespace kernlet::compiler::glsl {
namespace {

using Words = std::vector<std::uint32_t>;

/// With relaxed errors, a built-in function needs no `#extension` line.
constexpr auto messages = EShMessages(EShMsgSpvRules | EShMsgVulkanRules | EShMsgRelaxedErrors |
                                      EShMsgSuppressWarnings | EShMsgDisplayErrorColumn);

TBuiltInResource resources_of(const Limits& limits) {
    TBuiltInResource resources = *GetDefaultResources();
    resources.maxComputeWorkGroupSizeX = static_cast<int>(limits.max_group_size[0]);
    resources.maxComputeWorkGroupSizeY = static_cast<int>(limits.max_group_size[1]);
    resources.maxComputeWorkGroupSizeZ = static_cast<int>(limits.max_group_size[2]);
    resources.maxAtomicCounterBindings = 1024;
    return resources;
}

/// Half precision needs no `#extension` line either, unless the shader picks one itself.
const char* preamble_for(std::string_view text) {
    const auto holds = [&](std::string_view part) { return text.find(part) != text.npos; };
    return (holds("float16_t") || holds("f16vec") || holds("f16mat")) &&
                   !holds("GL_EXT_shader_16bit_storage")
               ? "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : enable\n"
               : "";
}

/// glslang has derivatives for compute shaders, through an extension that kernlet lacks.
class DerivativeCheck : public glslang::TIntermTraverser {
  public:
    explicit DerivativeCheck(const Preprocessed& source) : source_(source) {}

    bool visitUnary(glslang::TVisit, glslang::TIntermUnary* node) override {
        if (node->getOp() >= glslang::EOpDPdx && node->getOp() <= glslang::EOpFwidthCoarse) {
            // glslang gives the place of the operand.
            const std::string_view line = line_of(source_.text, node->getLoc().line);
            const std::size_t name = std::min(line.find("dFd"), line.find("fwidth"));
            throw source_.error(node->getLoc().line,
                                "dFdx, dFdy and fwidth belong to fragment shaders", name + 1);
        }
        return true;
    }

  private:
    const Preprocessed& source_;
};

/// One attempt, for one version of SPIR-V.
class Compilation {
  public:
    Compilation(const std::string& text, glslang::EShTargetLanguageVersion version)
        : text_(text.c_str()) {
        using namespace glslang;
        shader_.setStrings(&text_, 1);
        shader_.setPreamble(preamble_for(text));
        shader_.setEnvInput(EShSourceGlsl, EShLangCompute, EShClientVulkan, 100);
        shader_.setEnvClient(EShClientVulkan, EShTargetVulkan_1_2);
        shader_.setEnvTarget(EShTargetSpv, version);
        shader_.setSourceFile("shader");
        // OpenGL's habits.
        shader_.setEnvInputVulkanRulesRelaxed();
        shader_.setAutoMapBindings(true);
        shader_.setGlobalUniformBlockName("uniforms");
        shader_.setAtomicCounterBlockName(counter_block);
    }
    Compilation(const Compilation&) = delete;
    Compilation& operator=(const Compilation&) = delete;
    /// glslang leaves the thread pointing at a pool that is about to go.
    ~Compilation() { glslang::SetThreadPoolAllocator(nullptr); }

    bool parse(const TBuiltInResource& resources) {
        program_.addShader(&shader_);
        return shader_.parse(&resources, 460, ECoreProfile, true, false, messages) &&
               program_.link(messages);
    }

    std::string log() { return fmt::format("{}{}", shader_.getInfoLog(), program_.getInfoLog()); }

    Words write(const Preprocessed& source, const KernelOptions& options) const {
        glslang::TIntermediate& tree = *program_.getIntermediate(EShLangCompute);
        make_room_in_blocks(tree, options);
        check_sizes(tree, source);
        DerivativeCheck derivatives(source);
        tree.getTreeRoot()->traverse(&derivatives);
        assign_slots(tree, source);
        Words words;
        spv::SpvBuildLogger gaps;
        glslang::SpvOptions with_lines{.generateDebugInfo = true};
        glslang::GlslangToSpv(tree, words, &gaps, &with_lines);
        if (const std::string gap = gaps.getAllMessages(); gap.find("Missing") != gap.npos) {
            throw source.error(0, fmt::format("glslang cannot translate this shader. {}", gap));
        }
        return words;
    }

  private:
    const char* text_;
    glslang::TShader shader_{EShLangCompute};
    glslang::TProgram program_;
};

Words compile_within_limit(const Preprocessed& source, const KernelOptions& options,
                           const Environment& environment) {
    const Declarations declarations = read_declarations(source);
    std::string log;
    // Before 1.4, glslang copies a constant array each time that it is indexed.
    for (const auto version : {glslang::EShTargetSpv_1_5, glslang::EShTargetSpv_1_6}) {
        if (!log.empty() && environment.spirv_version != 0 &&
            std::uint32_t{version} > environment.spirv_version) {
            break;
        }
        const MemoryLimit limit;
        Compilation compilation(declarations.text, version);
        if (compilation.parse(resources_of(environment.limits))) {
            return compilation.write(source, options);
        }
        log = compilation.log();
    }
    throw explain(log, source, declarations);
}

} // namespace

Words compile(const Preprocessed& source, const KernelOptions& options,
              const Environment& environment) {
    [[maybe_unused]] static const bool started = glslang::InitializeProcess();
    try {
        return compile_within_limit(source, options, environment);
    } catch (const TinyFloat&) {
        throw source.error(0,
                           "kernlet does not offer floats of fewer than 16 bits. Use float16_t.");
    } catch (const std::bad_alloc&) {    // NOLINT(bugprone-empty-catch): both mean the error below.
    } catch (const std::length_error&) { // NOLINT(bugprone-empty-catch)
    }
    throw source.error(0, fmt::format("the shader and the values of its constants are past the "
                                      "limit of {} MiB. Pass large tables in a buffer.",
                                      tree_memory >> 20));
}

} // namespace kernlet::compiler::glsl
