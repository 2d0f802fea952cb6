#include "compiler/glsl/slots.hpp"

#include <glslang/MachineIndependent/localintermediate.h>

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

namespace kernlet::shader::glsl {
namespace {

enum class Kind : std::uint8_t { buffer, counters, uniform, image, texture, sampler };

std::optional<Kind> kind_of(const glslang::TType& type) {
    const glslang::TQualifier& qualifier = type.getQualifier();
    if (!qualifier.isUniformOrBuffer() || qualifier.isPushConstant()) {
        return std::nullopt;
    }
    if (type.getBasicType() == glslang::EbtSampler) {
        const glslang::TSampler& sampler = type.getSampler();
        return sampler.isImage()         ? Kind::image
               : sampler.isPureSampler() ? Kind::sampler
                                         : Kind::texture;
    }
    return qualifier.storage == glslang::EvqUniform        ? Kind::uniform
           : type.getTypeName().starts_with(counter_block) ? Kind::counters
                                                           : Kind::buffer;
}

/// Each mention of a variable has its own copy of the type, and so of the number.
struct Renumbering : glslang::TIntermTraverser {
    std::map<long long, int> numbers;

    void visitSymbol(glslang::TIntermSymbol* symbol) override {
        if (const auto found = numbers.find(symbol->getId()); found != numbers.end()) {
            symbol->getQualifier().layoutBinding = found->second;
        }
    }
};

} // namespace

void assign_slots(glslang::TIntermediate& tree) {
    struct Variable {
        long long id;
        Kind kind;
        int set;
        std::optional<int> number;
    };
    std::vector<Variable> variables;
    std::map<int, int> next_free;
    for (TIntermNode* node : tree.findLinkerObjects()->getSequence()) {
        const glslang::TIntermSymbol* symbol = node->getAsSymbolNode();
        if (const auto kind = symbol ? kind_of(symbol->getType()) : std::nullopt) {
            const glslang::TQualifier& layout = symbol->getQualifier();
            const int set = layout.hasSet() ? layout.layoutSet : 0;
            const auto number =
                layout.hasBinding() ? std::optional(layout.layoutBinding) : std::nullopt;
            variables.push_back({symbol->getId(), *kind, set, number});
            next_free[set] = std::max(next_free[set], number.value_or(-1) + 1);
        }
    }
    Renumbering renumbering;
    std::map<std::pair<int, int>, Kind> owners;
    std::map<std::tuple<int, int, Kind>, int> moved;
    for (const auto& [id, kind, set, number] : variables) {
        if (!number) {
            renumbering.numbers[id] = next_free[set]++;
        } else if (owners.try_emplace({set, *number}, kind).first->second != kind) {
            const auto [slot, fresh] = moved.try_emplace({set, *number, kind}, next_free[set]);
            next_free[set] += fresh ? 1 : 0;
            renumbering.numbers[id] = slot->second;
        }
    }
    tree.getTreeRoot()->traverse(&renumbering);
}

} // namespace kernlet::shader::glsl
