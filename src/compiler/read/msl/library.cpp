#include "compiler/read/msl/library.hpp"

#include "compiler/read/source/source_text.hpp"
#include "metal_library/paste.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <utility>

namespace kernlet::compiler::msl {
namespace {

struct Part {
    std::string_view file;
    /// The names that call for it, where `a{b,c}` is `ab` and `ac`. With none it is always there.
    std::string_view wanted_by;
    /// Names that call for the earlier parts that it builds on.
    std::string_view needs;
};

constexpr std::string_view texture_words = "texture{1d,2d,2d_array,3d,cube,_buffer} sampler access";
constexpr std::string_view cooperative_words = "cooperative_tensor execution_simdgroup{,s}";

/// The templates of the parts that are always there.
constexpr std::string_view basic_templates =
    "{,packed_}vec as_type initializer_list {enable_if,conditional}{,_t} {integral,bool}_constant "
    "void_t declval "
    "vec_elements uniform";

// Parsing the library is most of the time that a small kernel takes to compile.
constexpr Part parts[] = {
    {"traits.h"},
    {"intrinsics.h"},
    {"builtins.h"},
    {"constants.h"},
    {"macros.h"},
    {"vector.h"},
    {"swizzle.h"},
    {"lanes.h"},
    {"operators.h"},
    {"common.h"},

    {"math.h"},
    {"math_exact.h", "fma fract frexp ilogb ldexp modf nextafter sincos"},
    {"arguments.h"},
    {"type_traits.h",
     "is_{const,volatile,integral,floating_point,signed,unsigned,arithmetic,void,pointer,array,"
     "{,lvalue_,rvalue_}reference,enum,union,class,empty,trivially_copyable,vector,scalar,same,"
     "convertible,base_of,constructible}{,_v} "
     "{remove_{const,volatile,cv,cvref,reference,pointer,extent,addrspace},"
     "add_{const,volatile,cv,pointer,{l,r}value_reference},make_{signed,unsigned,scalar},"
     "{common,underlying}_type}{,_t} decay_t "
     "{conjunction,disjunction,negation,alignment_of}{,_v} _{conjunction,disjunction}"},
    {"limits.h", "numeric_limits _numeric_limits_impl"},

    {"array.h", "array"},
    {"geometric.h", "dot cross {length,distance}{,_squared} normalize faceforward reflect refract"},
    {"math_modes.h", "fast precise", "dot"},
    {"integer.h", "absdiff addsat clz ctz extract_bits hadd insert_bits mad24 madhi madsat mul24 "
                  "mulhi popcount reverse_bits rhadd rotate subsat"},
    {"packing.h", "pack_{float,half}_to_{{u,s}norm{4x8,2x16,10a2},unorm565,srgb_unorm4x8} "
                  "unpack_{{u,s}norm{4x8,2x16,10a2},unorm565,unorm4x8_srgb}_to_{float,half}"},
    {"matrix.h", "matrix {half,float}{2,3,4}x{2,3,4} transpose determinant", "dot"},
    {"simd_types.h",
     "simd simd_bool {simd,simd_packed,vector}_{{,u}{char,short,int,long},half,float}{2,3,4} "
     "{simd,matrix}_{half,float}{2,3,4}x{2,3,4}",
     "matrix"},
    {"printing.h", "printf os_log{,_default}"},
    {"synchronization.h"},
    {"atomic.h",
     "{,_}atomic atomic_{{,u}{int,long},bool,float} atomic_{load,store,exchange,min,max,"
     "compare_exchange_weak,fetch_{add,sub,and,or,xor,min,max}}_explicit"},
    {"simd.h",
     "{simd,quad}_{vote,is_helper_thread} __is_valid_simdgroup_type "
     "{simd,quad}_{{,prefix_exclusive_,prefix_inclusive_}{sum,product},min,max,and,or,xor,any,all,"
     "shuffle{,_xor,{,_rotate,_and_fill}_{up,down}},broadcast{,_first},ballot,active_threads_mask,"
     "is_first}"},
    {"simdgroup_matrix.h",
     "simdgroup_{matrix,{float,half,bfloat}8x8,load,store,multiply{,_accumulate}} "
     "make_filled_simdgroup_matrix",
     "simd_sum "},
    {"tensor.h", "tensor{,_handle,_offset,_inline} {,d}extents dynamic_extent", "array"},
    {"tensor_layouts.h", cooperative_words, "tensor simdgroup_matrix"},
    {"cooperative_tensor.h", cooperative_words},
    {"tensor_products.h", "mpp"},
    {"tensor_operations.h", "mpp", "cooperative_tensor numeric_limits"},
    {"texture_sampler.h", texture_words},
    {"texture_levels.h", texture_words},
    {"texture_filtering.h", texture_words},
    {"texture.h", texture_words, "dot is_same array"},
};

std::string_view take_pattern(std::string_view& patterns) {
    const std::string_view pattern = patterns.substr(0, patterns.find(' '));
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
    return pattern;
}

using NameSet = std::set<std::string, std::less<>>;

/// The names that the pattern at the front of `rest` spells, up to a comma or `}`.
std::vector<std::string> take_names(std::string_view& rest) {
    std::vector<std::string> names{""};
    while (!rest.empty() && rest.find_first_of(",}") != 0) {
        std::vector<std::string> endings;
        if (rest[0] == '{') {
            while (rest[0] != '}') {
                rest.remove_prefix(1);
                std::ranges::move(take_names(rest), std::back_inserter(endings));
            }
            rest.remove_prefix(1);
        } else {
            rest.remove_prefix(
                endings.emplace_back(rest.substr(0, rest.find_first_of(",{}"))).size());
        }
        for (const std::string& start : std::exchange(names, {})) {
            for (const std::string& ending : endings) {
                names.push_back(start + ending);
            }
        }
    }
    return names;
}

NameSet expanded(std::string_view patterns) {
    NameSet names;
    while (!patterns.empty()) {
        std::string_view pattern = take_pattern(patterns);
        std::ranges::move(take_names(pattern), std::inserter(names, names.end()));
    }
    return names;
}

/// Those that call for one of the parts.
const NameSet& names_of(std::string_view file) {
    static const auto all = [] {
        std::map<std::string_view, NameSet> names;
        for (const Part& part : parts) {
            names[part.file] = expanded(part.wanted_by);
        }
        return names;
    }();
    return all.at(file);
}

/// The function that a line such as `KERNLET_FUNCTION(1, rsqrt, ...)` defines, if it is such a
/// line.
std::string_view defined_function(std::string_view line) {
    constexpr std::string_view definers =
        "KERNLET_FUNCTION KERNLET_INTRINSIC_* KERNLET_NUMERIC KERNLET_TEST KERNLET_LANEWISE "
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
            *line = "";
        }
        for (std::string_view code = line->substr(0, line->find("//")); !code.empty();) {
            const std::string_view word = take_word(code);
            named.insert(word);
            code.remove_prefix(word.empty() && !code.empty() ? 1 : 0);
        }
    }
    return fmt::to_string(fmt::join(lines, "\n")) + '\n';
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

bool is_library_name(std::string_view name) {
    static const NameSet basic = expanded(basic_templates);
    return basic.contains(name) || std::ranges::any_of(parts, [&](const Part& part) {
               return names_of(part.file).contains(name);
           });
}

bool is_library_type(std::string_view name) {
    static const NameSet names =
        expanded("half bfloat u{char,short,int,long} {,u}int{8,16,32,64,ptr}_t size_t ptrdiff_t "
                 "{,packed_}{bool,{,u}{char,short,int,long},half,bfloat,float}{2,3,4}");
    return names.contains(name);
}

std::string library_for(Names words) {
    std::string text;
    for (auto part = std::rbegin(parts); part != std::rend(parts); ++part) {
        const NameSet& names = names_of(part->file);
        const auto wants = [&](std::string_view word) { return names.contains(word); };
        if (part->wanted_by.empty() || std::ranges::any_of(words, wants)) {
            text.insert(0, paste(part->file));
            for (std::string_view needs = part->needs; !needs.empty();) {
                words.insert(take_pattern(needs));
            }
        }
    }
    return paste("initializer_list.h") + "namespace kernlet::msl {\n" +
           without_unused_functions(text, std::move(words));
}

} // namespace kernlet::compiler::msl
