// The draft's blocks and instructions.

#include "compiler/read/llvm/draft.hpp"

#include <fmt/format.h>

#include "core/input_limits.hpp"

namespace kernlet::compiler::llvm {

using spirv::literal;

Draft::Draft(spirv::Module& module)
    : module(module), boolean(module.bool_type()), word(module.uint_type()),
      wide(module.type(spv::OpTypeInt, {literal(64), literal(0)})),
      single(module.type(spv::OpTypeFloat, {literal(32)})) {}

void Draft::open(std::span<const Way> ways) {
    std::uint32_t dominator = ways.back().block;
    // The last comes first, so that the search passes each block once.
    for (auto way = ways.rbegin(); way != ways.rend(); ++way) {
        blocks[way->block].targets[way->side] = blocks.size();
        for (std::uint32_t from = way->block; from != dominator;) {
            std::uint32_t& later = from > dominator ? from : dominator;
            later = blocks[later].dominator;
        }
    }
    current = blocks.size();
    blocks.push_back({.dominator = dominator, .call = call});
}

void Draft::branch(Id condition) {
    blocks[current].condition = condition;
    blocks[current].line = line;
}

void Draft::roll_back(const Checkpoint& to) {
    blocks.resize(to.blocks);
    length_ = to.length;
    for (; reusable_order_.size() > to.reusable; reusable_order_.pop_back()) {
        *reusable_order_.back().first = reusable_order_.back().second;
    }
}

Id Draft::new_value(spv::Op op, Id type) {
    const Id value = module.new_id(type);
    facts_.resize(value + 1);
    facts_[value] = anything(type);
    facts_[value].op = op;
    facts_[value].block = current;
    return value;
}

Id Draft::add(spv::Op op, Id type, spirv::Operands operands, Id guard) {
    if (++length_ > input_limits::instructions) {
        throw Refusal{fmt::format("with its calls inlined, the kernel is past the limit of {} "
                                  "instructions. Make a loop of what repeats.",
                                  input_limits::instructions),
                      line};
    }
    const Id result = type == 0 ? 0 : new_value(op, type);
    blocks[current].code.push_back(
        {op, type, result, std::move(operands), line, guard != 0 && known(guard) == 1 ? 0 : guard});
    return result;
}

Id Draft::pure(spv::Op op, Id type, spirv::Operands operands) {
    spirv::Words key{op, type};
    key.insert(key.end(), operands.begin(), operands.end());
    return reuse(key, false, [&] {
        Facts& facts = facts_[add(op, type, operands)];
        facts.depends = 0;
        for (std::size_t i = 0; i < operands.size(); ++i) {
            if (operands[i].is_id && operands[i] < facts_.size()) {
                facts.depends |= facts_[operands[i]].depends;
                facts.operands[std::min<std::size_t>(i, 2)] = operands[i];
            }
        }
        return blocks[current].code.back().result;
    });
}

std::size_t Draft::Hash::operator()(const spirv::Words& key) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(key.data()), key.size() * sizeof key[0]});
}

Id Draft::find_reusable(const spirv::Words& key, bool nearby) const {
    const auto found = reusable_.find(key);
    if (found == reusable_.end()) {
        return 0;
    }
    const auto [value, home] = found->second;
    // What lies further back is cheaper to compute again than to look for.
    constexpr int farthest = 256;
    std::uint32_t block = home == 0 && !nearby ? 0 : current;
    for (int step = 0; block > home && step < farthest && !nearby; ++step) {
        block = blocks[block].dominator;
    }
    return block == home ? value : 0;
}

Id Draft::note_reusable(const spirv::Words& key, Id value) {
    Reusable& entry = reusable_[key];
    if (current != 0) {
        reusable_order_.emplace_back(&entry, entry.block == 0 ? Reusable{} : entry);
    }
    entry = {value, current};
    return value;
}

Id Draft::new_variable(Id type) {
    const Id pointer = module.pointer_type(spv::StorageClassFunction, type);
    variables.push_back(
        {spv::OpVariable, pointer, module.new_id(pointer), {literal(spv::StorageClassFunction)}});
    return variables.back().result;
}

Id Draft::recall(Id variable, const Facts& like) {
    const Id value = add(spv::OpLoad, like.type, {variable});
    facts_[value].depends = like.depends;
    return with_range(value, like.range, like.zeros);
}

} // namespace kernlet::compiler::llvm
