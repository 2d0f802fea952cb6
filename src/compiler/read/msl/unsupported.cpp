#include "compiler/read/msl/library.hpp"
#include "compiler/read/msl/rewrite.hpp"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

std::string_view unsupported_feature(const Tokens& tokens, std::size_t i) {
    const Token& word = tokens[i];
    const bool is_template = tokens[i + 1].is("<");
    if (word.is_any({"double", "double2", "double3", "double4"})) {
        return "Metal has no double precision";
    }
    if (is_template && matches(word.text, "depth2d* depthcube* texture2d_ms* texture1d_array "
                                          "texturecube_array")) {
        return "the supported textures are texture1d, texture2d, texture2d_array, texture3d, "
               "texturecube and texture_buffer";
    }
    if (word.is_any({"virtual", "new"})) {
        return "Metal lacks this part of C++";
    }
    if (word.is_any({"asm", "__asm", "__asm__"})) {
        return "inline assembly is not supported";
    }
    if (word.text.ends_with("acceleration_structure") ||
        word.is_any(
            {"intersector", "intersection_query", "intersection_function_table", "ray_data"}) ||
        (word.is("raytracing") && tokens[i + 1].is("::"))) {
        return "ray tracing is not supported";
    }
    if (word.is_any({"convolution2d", "convolution2d_descriptor"})) {
        return "of Metal's tensor operations, only matmul2d is supported";
    }
    if (word.is_any({"execution_thread", "execution_threads", "execution_dsimdgroups"})) {
        return "a matmul2d takes execution_simdgroup or execution_simdgroups";
    }
    if (matches(word.text, "int4b_format uint4b_format")) {
        return "a tensor holds half, bfloat, float, int, int8_t or uint8_t";
    }
    if (word.is("threadgroup_imageblock") || (is_template && word.is("imageblock"))) {
        return "imageblocks are not supported";
    }
    if (word.is_any({"visible_function_table", "render_command", "compute_command"})) {
        return "function tables and indirect command buffers are not supported";
    }
    return word.is_any({"ext_vector_type", "vector_size"}) ? "write vec<T, N> instead" : "";
}

} // namespace

void refuse_unsupported(const Rewrite& rewrite) {
    const Tokens& tokens = rewrite.tokens;
    rewrite.for_each_token([&](std::size_t i) {
        if (tokens[i].is_word() && tokens[i].owner == Token::Owner::library) {
            if (const std::string_view reason = unsupported_feature(tokens, i); !reason.empty()) {
                throw tokens.error(i,
                                   fmt::format("'{}' cannot be used: {}", tokens[i].text, reason));
            }
        }
    });
}

} // namespace kernlet::compiler::msl
