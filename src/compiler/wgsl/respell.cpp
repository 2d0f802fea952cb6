#include "compiler/wgsl/respell.hpp"

#include "compiler/source/source_text.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace kernlet::shader {
namespace {

/// naga has these, but refuses the line that enables them.
bool needs_no_enabling(std::string_view extension) {
    return extension == "subgroups" || extension == "subgroups_f16" ||
           extension == "chromium_experimental_subgroups" ||
           extension == "chromium_experimental_push_constant";
}

/// The length of the `enable`, `requires` and `diagnostic` lines that start a WGSL text.
std::size_t length_of_directives(const std::string_view text) {
    for (std::size_t end = 0;;) {
        std::string_view rest = text.substr(end);
        const auto word = take_word(rest);
        const auto semicolon = text.find(';', end);
        if ((word != "enable" && word != "requires" && word != "diagnostic") ||
            semicolon == text.npos) {
            return end;
        }
        end = semicolon + 1;
    }
}

std::string respelt_wgsl(std::string_view text) {
    // A device's features decide what is allowed, so naga's own extensions need no line.
    std::string result = "enable wgpu_f64, wgpu_int16, wgpu_binding_array; ";
    const std::size_t body_size = text.size() - length_of_directives(text);
    bool calls_elect = false;
    bool declares_elect = false;
    for (std::string_view previous; !text.empty();) {
        const auto between = text.substr(0, std::ranges::find_if(text, is_word) - text.begin());
        text.remove_prefix(between.size());
        const auto word = take_word(text);
        result += between;
        if (text.size() > body_size && needs_no_enabling(word)) {
            result += "wgpu_f64";
        } else if (previous == "var" && trimmed(between) == "<" && word == "push_constant") {
            result += "immediate";
        } else {
            result += word;
        }
        if (word == "subgroupElect") {
            (previous == "fn" ? declares_elect : calls_elect) = true;
        }
        previous = word;
    }
    if (calls_elect && !declares_elect) {
        result += "fn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";
    }
    if (result.find("frexp") != result.npos) {
        // naga/src/parse.rs needs these types to come before frexp's results.
        result.insert(
            length_of_directives(result),
            "struct kernlet_exponents { a: i32, b: vec2<i32>, c: vec3<i32>, d: vec4<i32> } ");
    }
    return result;
}

std::string respelt_glsl(std::string_view text) {
    // naga lacks the fences. naga/src/glsl.rs gives these their bodies.
    std::string_view fences = "void memoryBarrier() {} void memoryBarrierShared() {} "
                              "void memoryBarrierBuffer() {} void memoryBarrierImage() {} "
                              "void groupMemoryBarrier() {} ";
    std::string result;
    while (!text.empty()) {
        auto line = take_line(text);
        auto rest = trimmed(line);
        const bool directive = rest.starts_with('#');
        rest.remove_prefix(directive ? 1 : 0);
        // naga reads only the newest versions, and compute shaders mean the same in all of them.
        const bool version = directive && take_word(rest) == "version";
        result += !directive || version ? std::exchange(fences, "") : "";
        result += version ? "" : line;
        result += '\n';
    }
    return result;
}

} // namespace

std::string respelt_for_naga(std::string_view text, Language language) {
    return language == Language::wgsl ? respelt_wgsl(text) : respelt_glsl(text);
}

std::string glsl_advice(std::string_view text) {
    // Each gap, by a part of the names that belong to it.
    constexpr std::pair<std::string_view, std::string_view> gaps[] = {
        {"atomic", "atomics"},
        {"imageAtomic", "atomics"},
        {"subgroup", "subgroup operations"},
        {"gl_Subgroup", "subgroup operations"},
        {"int8_t", "8-bit integers"},
        {"int16_t", "16-bit integers"},
        {"int64_t", "64-bit integers"},
        {"local_size_x_id", "constants as the workgroup size"},
        {"constant_id", "specialization constants in constant expressions"},
        {"row_major", "row-major matrices"},
        {"buffer_reference", "buffer addresses"},
        {"uniform sampler1D", "combined image samplers"},
        {"uniform sampler2D", "combined image samplers"},
        {"uniform sampler3D", "combined image samplers"},
        {"uniform samplerCube", "combined image samplers"},
    };
    std::set<std::string_view> touched;
    for (const auto& [sign, gap] : gaps) {
        if (text.find(sign) != text.npos) {
            touched.insert(gap);
        }
    }
    const auto lacks = touched.empty() ? "a few parts of the language" : join(touched, " and ");
    return concat(". naga, which reads GLSL for kernlet, lacks ", lacks,
                  ". If `glslangValidator -V` compiles this shader, pass its SPIR-V instead.");
}

} // namespace kernlet::shader
