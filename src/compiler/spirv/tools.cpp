#include "compiler/spirv/tools.hpp"

#include "compiler/read/source/source_text.hpp"
#include "core/input_limits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <spirv-tools/libspirv.hpp>

namespace kernlet::compiler::spirv {
namespace {

constexpr std::size_t header_words = 5;
constexpr std::uint32_t capability_word = 2U << 16 | spv::OpCapability;

/// The oldest Vulkan that reads the module, from 1.1 on.
spv_target_env vulkan_for(const Words& words) {
    const std::uint32_t minor = (words[1] >> 8) & 0xFF;
    return minor <= 3 ? SPV_ENV_VULKAN_1_1 : minor <= 5 ? SPV_ENV_VULKAN_1_2 : SPV_ENV_VULKAN_1_3;
}

spvtools::MessageConsumer keep_first_error(std::string& error) {
    return
        [&error](spv_message_level_t level, const char*, const spv_position_t&, const char* text) {
            if (std::string_view rest = text; level <= SPV_MSG_ERROR && error.empty()) {
                error = take_line(rest);
                std::ranges::replace_if(error, std::not_fn(is_ascii), '_');
            }
        };
}

/// The types that an instruction makes a new type of. A pointer's comes after its storage class.
std::span<const Id> parts_of_type(std::span<const std::uint32_t> instruction) {
    const auto from = [&](std::size_t first, std::size_t most) {
        const auto rest = instruction.subspan(std::min(first, instruction.size()));
        return rest.first(std::min(most, rest.size()));
    };
    switch (instruction[0] & spv::OpCodeMask) {
    case spv::OpTypeStruct: return from(2, instruction.size());
    case spv::OpTypeArray:
    case spv::OpTypeRuntimeArray: return from(2, 1);
    case spv::OpTypePointer: return from(3, 1);
    default: return {};
    }
}

} // namespace

Words words_of(std::string_view bytes, std::string_view file) {
    Words words(std::max(bytes.size() / 4, header_words));
    bytes.copy(reinterpret_cast<char*>(words.data()), words.size() * 4);
    if (words[0] == __builtin_bswap32(spv::MagicNumber)) {
        std::ranges::transform(words, words.begin(),
                               [](auto word) { return __builtin_bswap32(word); });
    }
    if (words[0] != spv::MagicNumber) {
        throw CompileError(
            fmt::format("{}: this is not SPIR-V, which starts with the word 0x07230203. Pass a "
                        "shader's text as a string, not as bytes.",
                        file));
    }
    if (bytes.size() != words.size() * 4) {
        throw CompileError(
            fmt::format("{}: the SPIR-V is cut off after {} bytes", file, bytes.size()));
    }
    // The validator refuses a source language that is newer than itself, such as Slang.
    for (std::size_t at = header_words; at + 1 < words.size() && words[at] >> 16 > 0;
         at += words[at] >> 16) {
        if ((words[at] & spv::OpCodeMask) == spv::OpSource && words[at] >> 16 > 1) {
            words[at + 1] = spv::SourceLanguageUnknown;
        }
    }
    return words;
}

bool has_unusual_numbers(const Words& words) {
    for (std::size_t at = header_words; at + 1 < words.size() && words[at] == capability_word;
         at += 2) {
        if (words[at + 1] == spv::CapabilityFloat64 || words[at + 1] == spv::CapabilityInt64 ||
            words[at + 1] == spv::CapabilityInt16) {
            return true;
        }
    }
    return false;
}

void check_type_sizes(const Words& words, std::string_view file) {
    struct Size {
        std::size_t members = 0, levels = 0;
    };
    std::unordered_map<Id, Size> sizes;
    for (auto rest = std::span(words).subspan(header_words);
         !rest.empty() && rest[0] >> 16 > 0 && rest[0] >> 16 <= rest.size();
         rest = rest.subspan(rest[0] >> 16)) {
        const auto each = rest.first(rest[0] >> 16);
        const bool is_struct = (each[0] & spv::OpCodeMask) == spv::OpTypeStruct;
        Size size;
        for (const Id part : parts_of_type(each)) {
            const Size inner = sizes[part];
            size = {size.members + inner.members + (is_struct ? 1 : 0),
                    std::max(size.levels, inner.levels + 1)};
        }
        if (size.members > input_limits::type_members ||
            size.levels > input_limits::spirv_type_depth) {
            throw CompileError(
                fmt::format("{}: the type %{} is past the limit of {} levels or {} members", file,
                            each[1], input_limits::spirv_type_depth, input_limits::type_members));
        }
        if (size.levels > 0) {
            sizes[each[1]] = size;
        }
    }
}

std::optional<std::string> first_fault(const Words& words, bool scalar_layout) {
    spvtools::ValidatorOptions options;
    options.SetScalarBlockLayout(scalar_layout);
    // `keep_entry` writes the size as numbers.
    options.SetAllowLocalSizeId(true);
    const auto fault_in = [&](spv_target_env rules) {
        std::string error;
        spvtools::SpirvTools tools(rules);
        tools.SetMessageConsumer(keep_first_error(error));
        return tools.Validate(words.data(), words.size(), options) ? std::nullopt
                                                                   : std::optional(error);
    };
    // Many compilers leave offsets on types outside buffers. Drivers ignore them, but the validator
    // stops there, near its end.
    const auto fault = fault_in(vulkan_for(words));
    return fault && fault->find("None-10684") != fault->npos ? fault_in(SPV_ENV_UNIVERSAL_1_6)
                                                             : fault;
}

std::string disassemble(const Words& words) {
    std::string text;
    spvtools::SpirvTools(SPV_ENV_UNIVERSAL_1_6)
        .Disassemble(words, &text,
                     SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES);
    return text;
}

std::string opcode_name(spv::Op op) { return fmt::format("Op{}", spvOpcodeString(op)); }

std::string capability_name(std::uint32_t capability) {
    const Words module = {spv::MagicNumber, 0x10000, 0, 1, 0, capability_word, capability};
    std::string text;
    spvtools::SpirvTools(SPV_ENV_UNIVERSAL_1_6)
        .Disassemble(module, &text, SPV_BINARY_TO_TEXT_OPTION_NO_HEADER);
    return std::string(trimmed(text.substr(text.find(' ') + 1)));
}

} // namespace kernlet::compiler::spirv
