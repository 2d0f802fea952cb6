#include "compiler/msl/library.hpp"

#include "compiler/source/source_text.hpp"
#include "kernel_library/paste.hpp"
#include "core/text.hpp"

namespace kernlet::shader::msl {
namespace {

struct Part {
    std::string_view file;
    /// Patterns for the words that call for it. With none it is always there.
    std::string_view wanted_by;
    /// Words that call for the earlier parts that it builds on.
    std::string_view needs;
};

constexpr std::string_view texture_words =
    "texture1d texture2d* texture3d texturecube sampler access";

// Parsing the library is most of the time that a small kernel takes to compile.
constexpr Part parts[] = {
    {"traits.h"},
    {"constants.h"},
    {"macros.h", handwritten},
    {"float16.h"},
    {"vector.h"},
    {"lanes.h"},
    {"operators.h"},
    {"double.h", "double*"},
    {"common.h"},
    {"exponentials.h"},
    {"math.h"},
    {"math_exact.h", "fma fract frexp ilogb ldexp modf nextafter sincos"},
    {"arguments.h"},
    {"layout_codes.h", handwritten},
    {"layout.h", handwritten},
    {"shifts.h", "__kl::shift"},
    {"conditional.h", "__kl::chosen"},
    {"type_traits.h",
     "is_* remove_* add_* make_signed* make_unsigned* make_scalar decay_t common_type* "
     "underlying_type* conjunction* disjunction* negation* alignment_of* _conjunction "
     "_disjunction"},
    {"limits.h", "*numeric_limits _numeric_limits_impl"},
    {"dialect.h"},
    {"array.h", "array"},
    {"geometric.h", "dot cross length* distance* normalize faceforward reflect refract"},
    {"math_modes.h", "fast precise"},
    {"integer.h", "absdiff addsat clz ctz extract_bits hadd insert_bits mad24 madhi madsat mul24 "
                  "mulhi popcount reverse_bits rhadd rotate subsat"},
    {"packing.h", "pack_float_to_* pack_half_to_* unpack_unorm* unpack_snorm*"},
    {"matrix.h", "matrix *2x2 *2x3 *2x4 *3x2 *3x3 *3x4 *4x2 *4x3 *4x4 transpose determinant",
     "dot"},
    {"simd_types.h",
     "simd vector_* matrix_* simd_bool simd_char* simd_uchar* simd_short* simd_ushort* "
     "simd_int* simd_uint* simd_long* simd_ulong* simd_half* simd_float* simd_packed_*",
     "matrix"},
    {"synchronization.h"},
    {"atomic.h", "atomic* _atomic"},
    {"simd.h", "simd_* quad_* __is_valid_simdgroup_type"},
    {"simdgroup_matrix.h", "simdgroup_* make_filled_simdgroup_matrix", "simd_sum"},
    {"texture_sampler.h", texture_words},
    {"texture_texels.h", texture_words},
    {"texture_filtering.h", texture_words},
    {"texture.h", texture_words, "dot is_same"},
    {"checked.h", "__kl::checked"},
};

std::string_view take_pattern(std::string_view& patterns) {
    const std::string_view pattern = patterns.substr(0, patterns.find(' '));
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
    return pattern;
}

/// The function that a line such as `KERNLET_FUNCTION(1, rsqrt, ...)` defines, if it is such a
/// line.
std::string_view defined_function(std::string_view line) {
    constexpr std::string_view definers =
        "KERNLET_FUNCTION KERNLET_FROM_LIBM_* KERNLET_NUMERIC KERNLET_TEST KERNLET_LANEWISE "
        "KERNLET_INTEGER KERNLET_BOTH KERNLET_SHORTCUT KERNLET_UNCHANGED";
    if (!line.starts_with("KERNLET_") || !line.ends_with(')') ||
        !matches(take_word(line), definers)) {
        return {};
    }
    const std::vector<Token> arguments = lex(line);
    return std::ranges::find_if(arguments, &Token::is_word)->text;
}

/// Leaves out each such line whose function neither the user's code nor a later line names.
std::string without_unused_functions(std::string_view text, Names named) {
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        lines.push_back(take_line(text));
    }
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
        const std::string_view function = defined_function(*line);
        if (!function.empty() && !named.contains(function)) {
            *line = {};
        }
        for (std::string_view code = line->substr(0, line->find("//")); !code.empty();) {
            const std::string_view word = take_word(code);
            named.insert(word);
            code.remove_prefix(word.empty() && !code.empty() ? 1 : 0);
        }
    }
    return join(lines, "\n") + '\n';
}

} // namespace

bool matches(std::string_view name, std::string_view patterns) {
    while (!patterns.empty()) {
        const std::string_view pattern = take_pattern(patterns);
        if (pattern.starts_with('*') ? name.ends_with(pattern.substr(1))
            : pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                     : name == pattern) {
            return true;
        }
    }
    return false;
}

std::string library_before(Names words, Target target) {
    std::string text;
    for (auto part = std::rbegin(parts); part != std::rend(parts); ++part) {
        const auto wants = [&](std::string_view word) { return matches(word, part->wanted_by); };
        if (part->wanted_by.empty() || std::ranges::any_of(words, wants)) {
            text.insert(0, paste(concat("metal/", part->file)));
            for (std::string_view needs = part->needs; !needs.empty();) {
                words.insert(take_pattern(needs));
            }
        }
    }
    return paste("contract.h") +
           paste(target == Target::cuda ? "cuda/execution.h" : "cpu/execution.h") +
           "namespace kernlet::msl {\n" + without_unused_functions(text, std::move(words));
}

std::string library_after(Target target) {
    return "}\n" + paste("launch.h") +
           paste(target == Target::cuda ? "cuda/launch.h" : "cpu/launch.h");
}

} // namespace kernlet::shader::msl
