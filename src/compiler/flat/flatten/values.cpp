// Constants and composites.

#include "compiler/flat/flatten/flattener.hpp"
#include "compiler/spirv/tools.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlet::compiler::flat {

Number Flattener::number_of(Id type) const {
    const Instruction& declared = module.definition(type);
    switch (declared.op) {
    case spv::OpTypeBool: return {Number::Kind::boolean, 8};
    case spv::OpTypeInt: return {Number::Kind::integer, declared[0]};
    case spv::OpTypeFloat:
        return {declared.operands.size() > 1 ? Number::Kind::brain : Number::Kind::real,
                declared[0]};
    default: return number_of(declared[0]);
    }
}

Item Flattener::item(Id id) {
    if (const auto known = items_.find(id); known != items_.end()) {
        return known->second;
    }
    Item made = constant(module.definition(id));
    return items_[id] = std::move(made);
}

Item Flattener::constant(const Instruction& each) {
    const bool composite = each.op == spv::OpConstantComposite;
    if (is_large(each.type)) {
        return Spilled{composite ? table_of(each.result) : Pointer{Pointer::zeros, each.type}};
    }
    if (composite) {
        translate_composite({spv::OpCompositeConstruct, each.type, each.result, each.operands});
        return items_.at(each.result);
    }
    if (each.op == spv::OpUndef && marks_unwritten) {
        code.code.regions.push_back({.name = module.name(each.result)});
        return garbage(each.type, code.code.regions.size() - 1);
    }
    if (each.op == spv::OpConstantNull || each.op == spv::OpUndef) {
        return zeros(each.type);
    }
    return Terms{code.constant(number_of(each.type).stored(), module.integer(each.result))};
}

Terms Flattener::zeros(Id type) {
    const Instruction& declared = module.definition(type);
    if (declared.op == spv::OpTypePointer) {
        return {code.uint(Pointer::any_region), code.constant(Type::u64, 0)};
    }
    if (declared.op != spv::OpTypeStruct && declared.op != spv::OpTypeArray) {
        const std::uint64_t count = layouts.of(type).scalars;
        return count == 0 ? Terms() : Terms(count, code.constant(number_of(type).stored(), 0));
    }
    Terms all;
    for (std::uint32_t i = 0; i < layouts.of(type).parts; ++i) {
        std::ranges::copy(zeros(module.part_of(type, i)), std::back_inserter(all));
    }
    return all;
}

Terms Flattener::garbage(Id type, std::uint32_t region) {
    Terms all = zeros(type);
    for (Term& each : all) {
        if (each.constant() == 0) {
            each = code.add({.op = Op::unwritten, .type = each.type(), .which = region});
        }
    }
    return all;
}

Terms Flattener::scalars(Id id) {
    Item found = item(id);
    if (const auto* known = std::get_if<Pointer>(&found)) {
        return as_variable_pointer(*known);
    }
    return std::get<Terms>(std::move(found));
}

Terms Flattener::widened(Id id, bool is_signed) {
    Terms values = scalars(id);
    for (const Number number = number_in(id); Term & value : values) {
        value = number.widen(value, is_signed);
    }
    return values;
}

void Flattener::finish(const Instruction& each, Terms values) {
    for (const Number number = number_of(each.type); Term & value : values) {
        value = number.narrow(value);
    }
    define(each, std::move(values));
}

Terms Flattener::reinterpret(const Terms& from, unsigned from_bits, Number to) {
    const auto integer = [](unsigned bits) { return Number{Number::Kind::integer, bits}; };
    const Type source = integer(from_bits).stored(), target = integer(to.bits).stored();
    Terms result;
    for (unsigned bit = 0; bit < from.size() * from_bits; bit += to.bits) {
        Term bits = convert(target, bitcast(source, from[bit / from_bits]) >> bit % from_bits);
        for (unsigned more = from_bits; more < to.bits; more += from_bits) {
            bits = bits | convert(target, bitcast(source, from.at((bit + more) / from_bits)))
                              << more;
        }
        result.push_back(
            bitcast(to.stored(), to.bits < from_bits ? integer(to.bits).narrow(bits) : bits));
    }
    return result;
}

namespace {

/// Where the part that literal indices name starts among a composite's scalars.
std::size_t first_scalar(Flattener& self, Id type, std::span<const spirv::Operand> indices) {
    std::size_t first = 0;
    for (const std::uint32_t index : indices) {
        for (std::uint32_t i = 0; i < index; ++i) {
            first += self.layouts.of(self.module.part_of(type, i)).scalars;
        }
        type = self.module.part_of(type, index);
    }
    return first;
}

Pointer part_in_memory(Flattener& self, Pointer at, std::span<const spirv::Operand> indices) {
    for (const std::uint32_t index : indices) {
        at = self.step(at, index);
    }
    return at;
}

Item extract(Flattener& self, const Instruction& each) {
    const auto indices = std::span(each.operands).subspan(1);
    const Item whole = self.item(each[0]);
    if (const auto* spilled = std::get_if<Spilled>(&whole)) {
        const Pointer part = part_in_memory(self, spilled->place, indices);
        return self.is_large(each.type) ? Item(Spilled{part})
                                        : self.load(part, self.code.boolean(true));
    }
    const Terms& all = std::get<Terms>(whole);
    const std::size_t first = first_scalar(self, self.module.type_of(each[0]), indices);
    Terms part;
    for (std::size_t i = 0; i < self.layouts.of(each.type).scalars; ++i) {
        part.push_back(all.at(first + i));
    }
    return part;
}

/// The instructions that make a large value, which gets memory of its own.
bool make_large(Flattener& self, const Instruction& each) {
    const auto memory = [&] { return self.temporary(each.result, each.type); };
    const Term always = self.code.boolean(true);
    switch (each.op) {
    case spv::OpCompositeConstruct:
        for (std::uint32_t i = 0; i < each.operands.size(); ++i) {
            self.store(self.step(memory(), i), self.item(each[i]), always);
        }
        break;
    case spv::OpCompositeInsert:
        self.store(memory(), self.item(each[1]), always);
        self.store(part_in_memory(self, memory(), std::span(each.operands).subspan(2)),
                   self.item(each[0]), always);
        break;
    case spv::OpSelect:
        self.store(memory(), self.item(each[1]), self.scalar(each[0]));
        self.store(memory(), self.item(each[2]), !self.scalar(each[0]));
        break;
    default: return false;
    }
    self.define(each, Spilled{memory()});
    return true;
}

Term is_position(Term index, std::size_t position) { return equal(index, like(index, position)); }

} // namespace

bool Flattener::translate_composite(const Instruction& each) {
    if (each.type != 0 && is_large(each.type) && make_large(*this, each)) {
        return true;
    }
    Terms result;
    switch (each.op) {
    case spv::OpUndef: define(each, constant(each)); return true;
    case spv::OpCopyObject:
        if (module.trusted.contains(each.result)) {
            define(each, Terms{apply(Op::trusted, scalar(each[0]))});
            return true;
        }
        [[fallthrough]];
    case spv::OpCopyLogical: define(each, item(each[0])); return true;
    case spv::OpCompositeExtract: define(each, extract(*this, each)); return true;
    case spv::OpCompositeConstruct:
        for (const Id part : each.operands) {
            std::ranges::copy(scalars(part), std::back_inserter(result));
        }
        break;
    case spv::OpCompositeInsert:
        result = scalars(each[1]);
        for (std::size_t i = first_scalar(*this, each.type, std::span(each.operands).subspan(2));
             const Term& part : scalars(each[0])) {
            result.at(i++) = part;
        }
        break;
    case spv::OpVectorShuffle: {
        Terms both = scalars(each[0]);
        std::ranges::copy(scalars(each[1]), std::back_inserter(both));
        for (const std::uint32_t component : std::span(each.operands).subspan(2)) {
            result.push_back(both[component < both.size() ? component : 0]);
        }
        break;
    }
    case spv::OpVectorExtractDynamic:
        result = zeros(each.type);
        for (std::size_t i = 0; const Term& component : scalars(each[0])) {
            result[0] = select(is_position(scalar(each[1]), i++), component, result[0]);
        }
        break;
    case spv::OpVectorInsertDynamic:
        result = scalars(each[0]);
        for (std::size_t i = 0; i < result.size(); ++i) {
            result[i] = select(is_position(scalar(each[2]), i), scalar(each[1]), result[i]);
        }
        break;
    case spv::OpSelect: {
        const Terms conditions = scalars(each[0]), others = scalars(each[2]);
        result = scalars(each[1]);
        for (std::size_t i = 0; i < result.size(); ++i) {
            result[i] = select(conditions[i % conditions.size()], result[i], others.at(i));
        }
        break;
    }
    case spv::OpBitcast:
        result = module.definition(each.type).op == spv::OpTypePointer
                     ? scalars(each[0])
                     : reinterpret(scalars(each[0]), number_in(each[0]).bits, number_of(each.type));
        break;
    default: return false;
    }
    define(each, std::move(result));
    return true;
}

void Flattener::translate(const Instruction& each) {
    if (!translate_composite(each) && !flatten_memory(*this, each) &&
        !flatten_integer(*this, each) && !flatten_real(*this, each) &&
        !flatten_extended(*this, each) && !flatten_atomic(*this, each) &&
        !flatten_subgroup(*this, each) && !flatten_image(*this, each) &&
        !flatten_tile(*this, each) && !flatten_tensor(*this, each) &&
        !flatten_matrix(*this, each)) {
        throw unsupported(each);
    }
}

CompileError Flattener::unsupported(const Instruction& each) const {
    const std::string what = each.op == spv::OpExtInst
                                 ? fmt::format("instruction {} of {}", each[1], module.set_of(each))
                                 : spirv::opcode_name(each.op);
    return module.error(fmt::format("the shader uses SPIR-V's {}, which cuda and cpu lack", what));
}

void map_components(Flattener& self, const Instruction& each, std::size_t first, bool is_signed,
                    const std::function<Term(const Terms&)>& function) {
    std::vector<Terms> operands;
    for (const Id operand : std::span(each.operands).subspan(first)) {
        operands.push_back(self.widened(operand, is_signed));
    }
    Terms results;
    for (std::size_t i = 0; i < self.layouts.of(each.type).scalars; ++i) {
        Terms components;
        for (const Terms& operand : operands) {
            components.push_back(operand[i % operand.size()]);
        }
        results.push_back(function(components));
    }
    self.finish(each, std::move(results));
}

std::vector<std::uint64_t> evaluate(const spirv::Module& module, const Instruction& instruction) {
    Code code;
    Flattener flattener(module, code);
    flattener.translate(instruction);
    const auto failure = [&] {
        return module.error(
            fmt::format("kernlet cannot work out this {} of specialization constants",
                        spirv::opcode_name(instruction.op)));
    };
    if (flattener.is_large(instruction.type)) {
        throw failure();
    }
    std::vector<std::uint64_t> bits;
    for (const Term& each : flattener.scalars(instruction.result)) {
        if (!each.constant()) {
            throw failure();
        }
        bits.push_back(each.node().bits);
    }
    return bits;
}

} // namespace kernlet::compiler::flat
