#include "compiler/spirv/module.hpp"

#include <algorithm>
#include <spirv-tools/libspirv.hpp>

namespace kernlet::shader::spirv {
namespace {

spv_result_t append_instruction(void* list, const spv_parsed_instruction_t* parsed) noexcept {
    const std::size_t first = 1 + (parsed->type_id ? 1 : 0) + (parsed->result_id ? 1 : 0);
    try {
        Instruction instruction{static_cast<spv::Op>(parsed->opcode), parsed->type_id,
                                parsed->result_id,
                                Words(parsed->words + first, parsed->words + parsed->num_words)};
        for (const auto& operand : std::span(parsed->operands, parsed->num_operands)) {
            if (operand.type == SPV_OPERAND_TYPE_ID) {
                instruction.ids.push_back(parsed->words[operand.offset]);
            }
        }
        static_cast<std::vector<Instruction>*>(list)->push_back(std::move(instruction));
    } catch (const std::bad_alloc&) {
        return SPV_ERROR_OUT_OF_MEMORY;
    }
    return SPV_SUCCESS;
}

} // namespace

std::string Instruction::text(std::size_t operand) const {
    std::string result = reinterpret_cast<const char*>(&operands.at(operand));
    std::ranges::replace_if(
        result, [](unsigned char c) { return c < ' ' || c > '~'; }, '_');
    return result;
}

Module::Module(std::span<const std::uint32_t> words, std::string file) : file_(std::move(file)) {
    const spvtools::Context context(SPV_ENV_UNIVERSAL_1_6);
    if (spvBinaryParse(context.CContext(), &instructions_, words.data(), words.size(), nullptr,
                       append_instruction, nullptr) != SPV_SUCCESS) {
        throw error("cannot read the SPIR-V");
    }
    for (std::size_t i = 0; i < instructions_.size(); ++i) {
        definitions_.emplace(instructions_[i].result, i);
        index(instructions_[i]);
    }
}

void Module::index(const Instruction& instruction) {
    const Words& words = instruction.operands;
    const auto word_or_zero = [&](std::size_t i) { return i < words.size() ? words[i] : 0; };
    switch (instruction.op) {
    case spv::OpName: names_[{words[0], whole}] = instruction.text(1); break;
    case spv::OpMemberName: names_[{words[0], words[1]}] = instruction.text(2); break;
    case spv::OpDecorate: decorations_[{words[0], whole, words[1]}] = word_or_zero(2); break;
    case spv::OpMemberDecorate:
        decorations_[{words[0], words[1], words[2]}] = word_or_zero(3);
        break;
    case spv::OpDecorationGroup:
        throw error("kernlet does not read decoration groups. Remove them with "
                    "`spirv-opt --flatten-decorations`.");
    default: break;
    }
}

std::string Module::name(Id id, std::uint32_t member) const {
    const auto found = names_.find({id, member});
    return found == names_.end() ? "" : found->second;
}

std::optional<std::uint32_t> Module::decoration(Id id, spv::Decoration kind,
                                                std::uint32_t member) const {
    const auto found = decorations_.find({id, member, kind});
    return found == decorations_.end() ? std::nullopt : std::optional(found->second);
}

std::uint64_t Module::integer(Id id) const {
    const Instruction& constant = definition(id);
    if (constant.op == spv::OpConstantNull) {
        return 0;
    }
    if (constant.op != spv::OpConstant) {
        throw error("an array length or the workgroup size depends on specialization constants in "
                    "a way that kernlet cannot work out");
    }
    const Words& words = constant.operands;
    return words[0] | (words.size() > 1 ? std::uint64_t{words[1]} << 32 : 0);
}

std::vector<std::pair<std::string, Id>> Module::entries() const {
    std::vector<std::pair<std::string, Id>> result;
    for (const Instruction& each : instructions_) {
        if (each.op == spv::OpEntryPoint && each.operands[0] == spv::ExecutionModelGLCompute) {
            result.emplace_back(reinterpret_cast<const char*>(&each.operands[2]), each.operands[1]);
        }
    }
    return result;
}

std::set<Id> Module::reached_from(Id function) const {
    std::set<Id> reached{function};
    for (std::vector<Id> pending{function}; !pending.empty();) {
        std::size_t at = definitions_.at(pending.back());
        pending.pop_back();
        for (; instructions_[at].op != spv::OpFunctionEnd; ++at) {
            for (const Id id : instructions_[at].ids) {
                if (reached.insert(id).second && definition(id).op == spv::OpFunction) {
                    pending.push_back(id);
                }
            }
        }
    }
    return reached;
}

} // namespace kernlet::shader::spirv
