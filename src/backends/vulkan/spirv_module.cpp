#include "backends/vulkan/spirv_module.hpp"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

namespace kernlet::backend::vulkan {
namespace {

constexpr std::size_t header_words = 5;

void append(Words& words, const Instruction& instruction) {
    words.push_back((instruction.operands.size() + 1) << spv::WordCountShift | instruction.op);
    words.insert(words.end(), instruction.operands.begin(), instruction.operands.end());
}

auto is_variable(Id variable) {
    return [variable](const Instruction& global) {
        return global.op == spv::OpVariable && global.operands[1] == variable;
    };
}

/// Whether the instruction makes a pointer from the pointer in its third operand.
bool derives_pointer(const Instruction& instruction) {
    return instruction.op == spv::OpAccessChain || instruction.op == spv::OpInBoundsAccessChain ||
           instruction.op == spv::OpCopyObject;
}

} // namespace

SpirvModule::SpirvModule(std::string_view code, std::string_view entry) {
    Words words(code.size() / sizeof(std::uint32_t));
    std::memcpy(words.data(), code.data(), code.size());
    header_.assign(words.begin(), words.begin() + header_words);
    for (auto word = words.begin() + header_words; word != words.end();) {
        const auto next = word + (*word >> spv::WordCountShift);
        place({static_cast<spv::Op>(*word & spv::OpCodeMask), {word + 1, next}}, entry);
        word = next;
    }
}

void SpirvModule::place(Instruction instruction, std::string_view entry) {
    if (instruction.op == spv::OpFunction || !functions.empty()) {
        functions.push_back(std::move(instruction));
        return;
    }
    Words& operands = instruction.operands;
    switch (instruction.op) {
    case spv::OpCapability:
    case spv::OpExtension:
    case spv::OpExtInstImport:
    case spv::OpMemoryModel: preamble_.push_back(std::move(instruction)); break;
    case spv::OpEntryPoint:
        if (operands[0] == spv::ExecutionModelGLCompute &&
            reinterpret_cast<const char*>(&operands[2]) == entry) {
            const std::size_t name_end = 3 + entry.size() / sizeof(std::uint32_t);
            interface_.assign(operands.begin() + name_end, operands.end());
            operands.resize(name_end);
            entry_point_ = std::move(instruction);
        }
        break;
    case spv::OpExecutionMode:
    case spv::OpExecutionModeId:
        if (operands[0] == entry_function()) {
            execution_modes_.push_back(std::move(instruction));
        }
        break;
    case spv::OpString:
    case spv::OpSource:
    case spv::OpSourceContinued:
    case spv::OpSourceExtension:
    case spv::OpName:
    case spv::OpMemberName:
    case spv::OpModuleProcessed: debug_names_.push_back(std::move(instruction)); break;
    case spv::OpDecorate:
    case spv::OpDecorateId:
    case spv::OpDecorateString:
    case spv::OpMemberDecorate:
    case spv::OpMemberDecorateString:
    case spv::OpDecorationGroup:
    case spv::OpGroupDecorate:
    case spv::OpGroupMemberDecorate: decorations.push_back(std::move(instruction)); break;
    case spv::OpTypeBool:
    case spv::OpTypeInt:
    case spv::OpTypeVector:
        // These may not be declared twice.
        declared_[{instruction.op, {operands.begin() + 1, operands.end()}}] = operands[0];
        [[fallthrough]];
    default: globals.push_back(std::move(instruction));
    }
}

Words SpirvModule::assemble() const {
    Words words = header_;
    std::vector entry{entry_point_};
    entry[0].operands.insert(entry[0].operands.end(), interface_.begin(), interface_.end());
    for (const auto* section : {&preamble_, &std::as_const(entry), &execution_modes_, &debug_names_,
                                &decorations, &globals, &functions}) {
        for (const Instruction& instruction : *section) {
            append(words, instruction);
        }
    }
    return words;
}

Id SpirvModule::type(spv::Op op, const Words& operands) {
    Id& id = declared_[{op, operands}];
    if (!id) {
        id = new_id();
        globals.push_back({op, operands});
        globals.back().operands.insert(globals.back().operands.begin(), id);
    }
    return id;
}

Id SpirvModule::pointer_type(spv::StorageClass storage, Id pointee) {
    return type(spv::OpTypePointer, {storage, pointee});
}

Id SpirvModule::constant(std::uint32_t value) {
    Id& id = declared_[{spv::OpConstant, {value}}];
    if (!id) {
        id = new_id();
        globals.push_back({spv::OpConstant, {uint_type(), id, value}});
    }
    return id;
}

bool SpirvModule::lists_in_interface(spv::StorageClass storage) const {
    return storage == spv::StorageClassInput || header_[1] >= 0x00010400;
}

Id SpirvModule::add_variable(spv::StorageClass storage, Id pointee) {
    const Id id = new_id();
    globals.push_back({spv::OpVariable, {pointer_type(storage, pointee), id, storage}});
    if (lists_in_interface(storage)) {
        interface_.push_back(id);
    }
    return id;
}

const Instruction& SpirvModule::type_declaration(Id id) const {
    return *std::ranges::find_if(globals, [&](const Instruction& global) {
        return global.op >= spv::OpTypeArray && global.op <= spv::OpTypePointer &&
               global.operands[0] == id;
    });
}

Id SpirvModule::pointee_of(Id variable) const {
    const Id pointer = std::ranges::find_if(globals, is_variable(variable))->operands[0];
    return type_declaration(pointer).operands[2];
}

std::optional<std::uint32_t> SpirvModule::decoration(Id target, spv::Decoration kind) const {
    for (const auto& [op, operands] : decorations) {
        if (op == spv::OpDecorate && operands[0] == target && operands[1] == kind) {
            return operands[2];
        }
    }
    return std::nullopt;
}

std::optional<std::uint32_t> SpirvModule::decoration(Id target, std::uint32_t member,
                                                     spv::Decoration kind) const {
    for (const auto& [op, operands] : decorations) {
        if (op == spv::OpMemberDecorate && operands[0] == target && operands[1] == member &&
            operands[2] == kind) {
            return operands[3];
        }
    }
    return std::nullopt;
}

void SpirvModule::move_variable(Id variable, spv::StorageClass storage) {
    std::set<Id> pointers{variable};
    std::map<Id, Id> moved_types;
    for (Instruction& instruction : functions) {
        if (derives_pointer(instruction) && pointers.contains(instruction.operands[2])) {
            pointers.insert(instruction.operands[1]);
            Id& moved = moved_types[instruction.operands[0]];
            if (!moved) {
                moved =
                    pointer_type(storage, type_declaration(instruction.operands[0]).operands[2]);
            }
            instruction.operands[0] = moved;
        }
    }

    // The variable keeps its place, since debug information may refer to it.
    const Instruction pointer{spv::OpTypePointer, {new_id(), storage, pointee_of(variable)}};
    const auto declaration = std::ranges::find_if(globals, is_variable(variable));
    declaration->operands = {pointer.operands[0], variable, storage};
    globals.insert(declaration, pointer);

    std::erase_if(decorations, [&](const auto& note) { return note.operands[0] == variable; });
    std::erase(interface_, variable);
    if (lists_in_interface(storage)) {
        interface_.push_back(variable);
    }
}

void SpirvModule::set_entry_function(Id function) {
    entry_point_.operands[1] = function;
    for (Instruction& mode : execution_modes_) {
        mode.operands[0] = function;
    }
}

} // namespace kernlet::backend::vulkan
