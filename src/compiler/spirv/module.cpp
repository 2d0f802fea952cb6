#include "compiler/spirv/module.hpp"

#include <algorithm>
#include <cstring>

namespace kernlet::compiler::spirv {
namespace {

constexpr std::size_t most_parts = 65'532;

Words key_of(spv::Op op, Id type, const Operands& operands) {
    Words key{op, type};
    key.insert(key.end(), operands.begin(), operands.end());
    return key;
}

std::string printable(std::string name) {
    std::ranges::replace_if(
        name, [](unsigned char c) { return c < ' ' || c > '~'; }, '_');
    return name;
}

} // namespace

std::string Instruction::text(std::size_t operand) const {
    Words words(operands.begin() + std::min(operand, operands.size()), operands.end());
    words.push_back(0);
    return reinterpret_cast<const char*>(words.data());
}

Operands text_operands(std::string_view text) {
    Words words(text.size() / 4 + 1);
    std::memcpy(words.data(), text.data(), text.size());
    Operands operands;
    std::ranges::transform(words, std::back_inserter(operands), literal);
    return operands;
}

const Instruction* Module::global(Id id) const {
    const auto found = positions_.find(id);
    return found == positions_.end() ? nullptr : &globals[found->second];
}

Id Module::part_of(Id type, std::uint32_t member) const {
    const Instruction& composite = definition(type);
    return composite[composite.op == spv::OpTypeStruct ? member : 0];
}

std::size_t Module::operands_to_construct(Id type) const {
    const Instruction& composite = definition(type);
    switch (composite.op) {
    case spv::OpTypeStruct: return composite.operands.size();
    case spv::OpTypeVector:
    case spv::OpTypeMatrix: return composite[1];
    case spv::OpTypeArray: break;
    default: return 1;
    }
    if (integer(composite[1]) > most_parts) {
        throw too_many_parts();
    }
    return integer(composite[1]);
}

CompileError Module::too_many_parts() const {
    return error("one value in it has more parts than the 65,532 that SPIR-V holds");
}

std::string Module::name(Id id, std::uint32_t member) const {
    const auto found = names_.find({id, member});
    return found == names_.end() ? "" : printable(found->second);
}

std::optional<std::uint32_t> Module::decoration(Id id, spv::Decoration kind,
                                                std::uint32_t member) const {
    const auto found = decorations_.find({{id, member}, kind});
    if (found == decorations_.end()) {
        return std::nullopt;
    }
    return found->second.empty() ? 0 : found->second.front().word;
}

std::optional<std::uint64_t> Module::constant_bits(Id id) const {
    const Instruction* constant = global(id);
    switch (constant ? constant->op : spv::OpNop) {
    case spv::OpConstantTrue: return 1;
    case spv::OpConstantFalse:
    case spv::OpConstantNull: return 0;
    case spv::OpConstant: {
        const std::uint32_t width = definition(constant->type)[0];
        return width == 64 ? (*constant)[0] | std::uint64_t((*constant)[1]) << 32
                           : (*constant)[0] & (~0U >> (32 - width));
    }
    default: return std::nullopt;
    }
}

std::uint64_t Module::integer(Id id) const {
    if (const auto bits = constant_bits(id)) {
        return *bits;
    }
    throw error("a length, a size or a scope in it is not a constant");
}

std::vector<std::pair<std::string, Id>> Module::entries() const {
    std::vector<std::pair<std::string, Id>> result;
    for (const Instruction& entry : entry_points) {
        if (entry[0] == spv::ExecutionModelGLCompute) {
            result.emplace_back(printable(entry.text(2)), entry[1]);
        }
    }
    return result;
}

std::set<Id> Module::reached_from(Id function) const {
    std::set<Id> reached{function};
    for (std::vector<Id> pending{function}; !pending.empty();) {
        const Function& next = functions.at(pending.back());
        pending.pop_back();
        for (const Instruction& instruction : next.code) {
            for (const Operand& operand : instruction.operands) {
                const bool is_function = operand.is_id && functions.contains(operand);
                if ((is_function || (operand.is_id && global(operand))) &&
                    reached.insert(operand).second && is_function) {
                    pending.push_back(operand);
                }
            }
        }
    }
    return reached;
}

Id Module::new_id(Id type) {
    if (type != 0) {
        types_[bound_] = type;
    }
    return bound_++;
}

void Module::append(Instruction global) {
    globals.push_back(std::move(global));
    index_global(globals.size() - 1);
}

Id Module::declare(spv::Op op, Id type, Operands operands) {
    append({op, type, new_id(type), std::move(operands)});
    return globals.back().result;
}

Id Module::find_or_declare(spv::Op op, Id type, Operands operands) {
    const auto found = declared_.find(key_of(op, type, operands));
    return found != declared_.end() ? found->second : declare(op, type, std::move(operands));
}

Id Module::constant(Id type, std::uint64_t bits) {
    const Instruction& scalar = scalar_of(type);
    if (scalar.result != type) {
        return find_or_declare(spv::OpConstantComposite, type,
                               Operands(definition(type)[1], constant(scalar.result, bits)));
    }
    if (scalar.op == spv::OpTypeBool) {
        return find_or_declare(bits ? spv::OpConstantTrue : spv::OpConstantFalse, type, {});
    }
    // A narrow integer fills its word with its sign.
    const unsigned spare = 64 - scalar[0];
    bits = scalar.op == spv::OpTypeInt && scalar[1] ? std::int64_t(bits << spare) >> spare
                                                    : bits << spare >> spare;
    Operands words{literal(bits)};
    if (spare == 0) {
        words.push_back(literal(bits >> 32));
    }
    return find_or_declare(spv::OpConstant, type, std::move(words));
}

Id Module::add_variable(spv::StorageClass storage, Id pointee, Id initializer) {
    Operands operands{literal(storage)};
    if (initializer != 0) {
        operands.emplace_back(initializer);
    }
    return declare(spv::OpVariable, pointer_type(storage, pointee), std::move(operands));
}

void Module::redeclare(Id variable, spv::StorageClass storage, Id pointee, Id initializer) {
    // It must come after its new type.
    add_variable(storage, pointee, initializer);
    globals.back().result = variable;
    types_[variable] = globals.back().type;
    globals.erase(globals.begin() + positions_.at(variable));
    index_globals();
}

Id Module::builtin(spv::BuiltIn which, Id type) {
    for (const Instruction& each : globals) {
        if (each.op == spv::OpVariable &&
            decoration(each.result, spv::DecorationBuiltIn) == which) {
            return each.result;
        }
    }
    const Id variable = add_variable(spv::StorageClassInput, type);
    decorate(variable, spv::DecorationBuiltIn, {literal(which)});
    return variable;
}

void Module::decorate(Id id, spv::Decoration kind, Operands operands, std::uint32_t member) {
    decorations_[{{id, member}, kind}] = std::move(operands);
}

void Module::copy_decorations(Id from, Id to) {
    for (auto each = decorations_.lower_bound({{from, 0}, 0});
         each != decorations_.end() && each->first.first.first == from; ++each) {
        decorations_[{{to, each->first.first.second}, each->first.second}] = each->second;
    }
}

void Module::remove_decorations(Id id) {
    decorations_.erase(decorations_.lower_bound({{id, 0}, 0}),
                       decorations_.lower_bound({{id + 1, 0}, 0}));
}

void Module::index_global(std::size_t position) {
    const Instruction& each = globals[position];
    positions_[each.result] = position;
    // Two of these that look alike may differ in their decorations.
    const bool distinct = each.op == spv::OpVariable || each.op == spv::OpTypeStruct ||
                          each.op == spv::OpTypeArray || each.op == spv::OpTypeRuntimeArray;
    if (!distinct) {
        declared_.emplace(key_of(each.op, each.type, each.operands), each.result);
    }
}

void Module::index_globals() {
    positions_.clear();
    declared_.clear();
    for (std::size_t position = 0; position < globals.size(); ++position) {
        index_global(position);
    }
}

} // namespace kernlet::compiler::spirv
