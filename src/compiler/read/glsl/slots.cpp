#include "compiler/read/glsl/slots.hpp"

#include <glslang/MachineIndependent/localintermediate.h>

#include <fmt/format.h>

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

namespace kernlet::compiler::glsl {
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

int set_of(const glslang::TQualifier& layout) { return layout.hasSet() ? layout.layoutSet : 0; }

/// glslang gathers counters in blocks by their binding alone, and leaves the set on each.
int set_of_counters(const glslang::TTypeList& counters, const Preprocessed& source) {
    const glslang::TType& first = *counters.front().type;
    for (const auto& [counter, place] : counters) {
        if (set_of(counter->getQualifier()) != set_of(first.getQualifier())) {
            throw source.error(place.line,
                               fmt::format("the counters '{}' and '{}' are in different sets. Give "
                                           "them different bindings too.",
                                           first.getFieldName(), counter->getFieldName()));
        }
    }
    return set_of(first.getQualifier());
}

struct Slot {
    Kind kind;
    int set;
    std::optional<int> number;
};

/// Each mention of a variable has its own copy of the type, and so of the number.
struct Renumbering : glslang::TIntermTraverser {
    std::map<long long, Slot> slots;

    void visitSymbol(glslang::TIntermSymbol* symbol) override {
        const auto found = slots.find(symbol->getId());
        if (found == slots.end()) {
            return;
        }
        const auto& [kind, set, number] = found->second;
        glslang::TType& type = symbol->getWritableType();
        type.getQualifier().layoutSet = set;
        type.getQualifier().layoutBinding = number.value_or(0);
        // A lone counter gives its name to the binding, at any offset.
        if (kind == Kind::counters && type.getStruct()->size() == 1) {
            const auto& name = type.getStruct()->front().type->getFieldName();
            symbol->setType({type.getWritableStruct(), name, type.getQualifier()});
        }
    }
};

} // namespace

void assign_slots(glslang::TIntermediate& tree, const Preprocessed& source) {
    Renumbering renumbering;
    std::vector<Slot*> in_order;
    std::map<int, int> next_free;
    for (TIntermNode* node : tree.findLinkerObjects()->getSequence()) {
        const glslang::TIntermSymbol* symbol = node->getAsSymbolNode();
        if (const auto kind = symbol ? kind_of(symbol->getType()) : std::nullopt) {
            const glslang::TQualifier& layout = symbol->getQualifier();
            const int set = kind == Kind::counters
                                ? set_of_counters(*symbol->getType().getStruct(), source)
                                : set_of(layout);
            const auto number =
                layout.hasBinding() ? std::optional(layout.layoutBinding) : std::nullopt;
            in_order.push_back(&(renumbering.slots[symbol->getId()] = {*kind, set, number}));
            next_free[set] = std::max(next_free[set], number.value_or(-1) + 1);
        }
    }
    std::map<std::pair<int, int>, Kind> owners;
    std::map<std::tuple<int, int, Kind>, int> moved;
    for (Slot* each : in_order) {
        auto& [kind, set, number] = *each;
        if (!number) {
            number = next_free[set]++;
        } else if (owners.try_emplace({set, *number}, kind).first->second != kind) {
            const auto [slot, fresh] = moved.try_emplace({set, *number, kind}, next_free[set]);
            next_free[set] += fresh ? 1 : 0;
            number = slot->second;
        }
    }
    tree.getTreeRoot()->traverse(&renumbering);
}

} // namespace kernlet::compiler::glsl
