// Loads, stores and copies.

#include <algorithm>
#include <bit>

#include <fmt/format.h>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {
namespace {

using spirv::literal;

/// In bytes: a larger variable is always in memory, and a longer copy is a loop.
constexpr std::uint64_t most_in_cells = 4096;

struct Leaf {
    Kind kind = Kind::nothing;
    std::uint32_t size = 0;
    bool operator==(const Leaf&) const = default;
};

/// One access: `count` numbers in a row.
struct Run {
    std::uint64_t offset = 0;
    Leaf leaf;
    std::uint32_t count = 1;

    std::uint32_t size() const { return leaf.size * count; }
};

/// The widest run at `offset`, of at most `most` bytes. `leaf_at` says what starts at a byte.
template <class LeafAt>
Run run_at(std::uint64_t offset, std::uint64_t size, std::uint64_t most, bool keeps_floats,
           LeafAt leaf_at) {
    const auto width = std::uint32_t(std::min(
        {std::bit_floor(size - offset), std::uint64_t{1} << std::countr_zero(offset | most)}));
    Leaf leaf = leaf_at(offset);
    // Narrow numbers move faster as words.
    bool fits = std::has_single_bit(leaf.size) && leaf.size <= width &&
                (leaf.size >= 4 || leaf.size == width || (keeps_floats && width <= 4 * leaf.size));
    for (std::uint32_t next = leaf.size; fits && next < width; next += leaf.size) {
        fits = leaf_at(offset + next) == leaf || leaf_at(offset + next).size == 0;
    }
    leaf = fits ? leaf : Leaf{Kind::integer, std::min(width, 4U)};
    return {offset,
            {leaf.kind == Kind::pointer ? Kind::integer : leaf.kind, leaf.size},
            width / leaf.size};
}

Leaf leaf_in(const Manner& manner, std::uint64_t offset) {
    const Type* leaf = manner.type ? manner.type->leaf_at(manner.start + offset) : nullptr;
    return leaf ? Leaf{leaf->kind, leaf->stored_size()} : Leaf();
}

/// Whether a binding holds only numbers, with no padding among them.
bool is_dense(const compiler::Type& type) {
    return type.kind == compiler::Type::Kind::scalar ||
           (type.element && is_dense(*type.element) &&
            (!type.vector_or_matrix || type.length != 3));
}

Id scalar_type(Draft& draft, Leaf leaf) {
    return leaf.kind == Kind::integer && leaf.size < 4
               ? draft.module.type(spv::OpTypeInt, {literal(8 * leaf.size), literal(0)})
               : draft.type_of(leaf.kind, 8 * leaf.size);
}

Pointer moved_by(Pointer pointer, std::uint64_t bytes) {
    pointer.offset.add(Sum{std::int64_t(bytes)}, 1);
    pointer.extent -= std::min(pointer.extent, bytes);
    return pointer;
}

spirv::Operands with_manner(spirv::Operands operands, const Place& place, bool is_volatile) {
    operands.insert(operands.end(), {literal(spv::MemoryAccessAlignedMask |
                                             (is_volatile ? spv::MemoryAccessVolatileMask
                                                          : spv::MemoryAccessMaskNone)),
                                     literal(place.alignment)});
    return operands;
}

bool is_fixed_within(const Pointer& at, std::uint64_t size, const Region& region) {
    return at.offset.terms.empty() && size <= region.size &&
           std::uint64_t(at.offset.constant) <= region.size - size;
}

} // namespace

Object& Importer::object_to_change(std::uint32_t position) {
    std::shared_ptr<Object>& object = state[position];
    if (object.use_count() != 1) {
        object = object ? std::make_shared<Object>(*object) : std::make_shared<Object>();
    }
    return *object;
}

std::shared_ptr<Object> Importer::unwritten_object(const Variable& variable) {
    auto object = std::make_shared<Object>();
    std::map<Id, Id> values;
    const std::uint64_t size = variable.type->size <= most_in_cells ? variable.type->size : 0;
    for (std::uint64_t offset = 0; offset < size; ++offset) {
        const Type* leaf = variable.type->leaf_at(offset);
        if (!leaf || leaf->kind == Kind::pointer) {
            continue;
        }
        const Id type = draft.type_of(leaf->kind, 8 * leaf->stored_size());
        if (!values.contains(type)) {
            values[type] = draft.add(spv::OpUndef, type, {});
            module.set_name(values[type], variable.name);
            unwritten_.insert(values[type]);
        }
        object->cells.push_back({offset, leaf->stored_size(), leaf->kind, values[type]});
    }
    return object;
}

void Importer::spill(State& within, std::uint32_t position) {
    const std::shared_ptr<Object> object = within[position];
    if (object && object->is_in_memory) {
        return;
    }
    const Region& region = regions[stack[position]];
    for (Cell cell : object ? object->cells : Cells()) {
        if (unwritten_.contains(cell.value.id)) {
            continue;
        }
        const Pointer place = moved_by(*region.start.pointer, std::exchange(cell.offset, 0));
        write_memory(stack[position], place, {cell}, cell.size, {8}, draft.truth(true));
    }
    within[position] = std::make_shared<Object>(Object{true});
}

std::uint32_t Importer::in_cells(std::uint32_t id, const Pointer& at, std::uint64_t size) {
    const Region& region = regions[id];
    const std::uint32_t position = region.position;
    if (position >= stack.size() || stack[position] != id || region.size > most_in_cells ||
        (state[position] && state[position]->is_in_memory)) {
        return none;
    }
    if (is_fixed_within(at, size, region)) {
        return position;
    }
    std::uint32_t depends = 0;
    for (const auto& [value, factor] : at.offset.terms) {
        depends |= draft[value].depends;
    }
    unroll_for(depends);
    spill(state, position);
    return none;
}

bool Importer::admits(std::uint32_t id, const Pointer& at, bool writes) {
    Region& region = regions[id];
    program.knows_of_groups |= region.kind == Region::Kind::group;
    if (region.kind == Region::Kind::function && at.which == 0) {
        refuse(fmt::format("'{}' is declared but never defined",
                           name_in(region.global->symbol).first));
    }
    if (writes && region.kind == Region::Kind::buffer) {
        // A cast may have taken `const` away.
        return program.bindings[region.binding].writable |= at.which == 0;
    }
    return region.kind != Region::Kind::function && region.kind != Region::Kind::resource &&
           !(writes && region.kind == Region::Kind::table);
}

/// A buffer may end in the middle of a wider run, whose first numbers still count.
std::uint32_t Importer::widest_access(std::uint32_t region, std::uint32_t leaf) const {
    const Region& it = regions[region];
    return goes_by_address(region) ? 16
           : it.kind == Region::Kind::buffer
               ? std::max<std::uint64_t>(
                     std::min<std::uint64_t>(form.arguments[it.binding].number,
                                             form.arguments[it.binding].alignment),
                     std::bit_floor(leaf | 1))
           : it.kind == Region::Kind::group
               ? std::max<std::uint64_t>(std::uint64_t{1} << std::countr_zero(it.size | 16),
                                         std::bit_floor(leaf | 1))
               : std::bit_floor(leaf == 0 ? 4 : leaf);
}

Cells Importer::constant_cells(const Global& global, std::uint64_t offset, std::uint64_t size) {
    Cells cells;
    for (std::uint64_t at = 0; at < size; at = cells.back().end()) {
        const Type* leaf = global.type->leaf_at(offset + at);
        Cell& cell = cells.emplace_back(Cell{at, 1});
        if (leaf && at + leaf->stored_size() <= size) {
            cell = {at, leaf->stored_size(), leaf->kind};
        }
        Operand constant{leaf};
        global.bytes.copy(reinterpret_cast<char*>(&constant.bits), cell.size,
                          std::min<std::uint64_t>(offset + at, global.bytes.size()));
        const auto address = global.addresses.find(offset + at);
        cell.value = cell.size == 1
                         ? draft.uint(constant.bits)
                         : value_of(address == global.addresses.end() ? constant : address->second);
    }
    return cells;
}

Cells Importer::fetch_from(std::uint32_t id, const Pointer& from, std::uint64_t size,
                           const Manner& manner, Id guard) {
    const Region& region = regions[id];
    if (draft.known(guard) == 0 || !admits(id, from, false)) {
        return {};
    }
    if (checks.bounds &&
        ((id == 0 && !has_addresses) || (region.kind == Region::Kind::buffer && region.is_null))) {
        return read_null(id, from, size, guard);
    }
    if (region.kind == Region::Kind::table && is_fixed_within(from, size, region)) {
        return constant_cells(*region.global, from.offset.constant, size);
    }
    if (const std::uint32_t position = in_cells(id, from, size); position != none) {
        return state[position] ? slice(state[position]->cells, from.offset.constant, size)
                               : Cells();
    }
    if (region.kind == Region::Kind::table) {
        // Its pointers come back as addresses.
        for (const auto& [offset, address] : region.global->addresses) {
            escaped.insert(region_of(address.global));
        }
    }
    if (region.kind == Region::Kind::group && manner.is_volatile && is_in_lockstep) {
        require_simd_groups(
            *this, "a volatile read of threadgroup memory that no barrier parts from a write");
    }
    Cells cells;
    const auto leaf_at = [&](std::uint64_t offset) { return leaf_in(manner, offset); };
    for (std::uint64_t offset = 0; offset < size;) {
        const Run run = run_at(offset, size,
                               std::min(manner.alignment, widest_access(id, leaf_at(offset).size)),
                               checks.nan || checks.uninitialized, leaf_at);
        if (region.kind == Region::Kind::buffer && leaf_at(offset).kind == Kind::pointer) {
            expect_addresses();
        }
        const Place place = locate(id, moved_by(from, offset), run.size(), guard);
        offset += run.size();
        if (draft.known(place.guard) == 0) {
            continue;
        }
        const Id scalar = scalar_type(draft, run.leaf),
                 type = run.count == 1 ? scalar : module.vector_type(scalar, run.count);
        const Id all = draft.add(spv::OpLoad, type,
                                 with_manner({chain(id, place, type)}, place, manner.is_volatile),
                                 place.guard);
        for (std::uint32_t i = 0; i < run.count; ++i) {
            const Id one = run.count == 1
                               ? all
                               : draft.pure(spv::OpCompositeExtract, scalar, {all, literal(i)});
            cells.push_back({run.offset + std::uint64_t{i} * run.leaf.size, run.leaf.size,
                             run.leaf.kind,
                             run.leaf.kind == Kind::integer ? draft.bits_of(one) : one});
        }
    }
    return cells;
}

void Importer::write_memory(std::uint32_t id, const Pointer& to, const Cells& cells,
                            std::uint64_t size, const Manner& manner, Id guard) {
    const auto cell_from = [&](std::uint64_t offset) {
        return std::ranges::upper_bound(cells, offset, {}, &Cell::end);
    };
    const auto leaf_at = [&](std::uint64_t offset) {
        const auto cell = cell_from(offset);
        return cell != cells.end() && cell->offset == offset ? Leaf{cell->kind, cell->size}
                                                             : Leaf();
    };
    for (std::uint64_t offset = 0; offset < size;) {
        const Run run = run_at(offset, size,
                               std::min(manner.alignment, widest_access(id, leaf_at(offset).size)),
                               checks.nan || checks.uninitialized, leaf_at);
        offset += run.size();
        const Place place = locate(id, moved_by(to, run.offset), run.size(), guard);
        if (draft.known(place.guard) == 0) {
            continue;
        }
        const Id scalar = scalar_type(draft, run.leaf);
        spirv::Operands parts;
        for (std::uint64_t at = run.offset; at < offset; at += run.leaf.size) {
            parts.emplace_back(
                draft.from_bits(scalar, read(cells, at, run.leaf.size, run.leaf.kind).id));
        }
        const Id all = run.count == 1 ? Id{parts[0]}
                                      : draft.pure(spv::OpCompositeConstruct,
                                                   module.vector_type(scalar, run.count), parts);
        draft.add(spv::OpStore, 0,
                  with_manner({chain(id, place, draft[all].type), all}, place, manner.is_volatile),
                  place.guard);
    }
}

void Importer::put_into(std::uint32_t id, const Pointer& to, const Cells& cells, std::uint64_t size,
                        const Manner& manner, Id guard) {
    if (draft.known(guard) == 0 || !admits(id, to, true)) {
        return;
    }
    const std::uint32_t position = in_cells(id, to, size);
    if (position == none) {
        is_in_lockstep |= regions[id].kind == Region::Kind::group && manner.is_volatile;
        shares_buffers |= regions[id].kind == Region::Kind::buffer && manner.is_volatile;
        return write_memory(id, to, cells, size, manner, guard);
    }
    Cells& own = object_to_change(position).cells;
    // What no cell holds is zero.
    for (Cell old :
         slice(own, to.offset.constant, cells.size() == 1 && cells[0].size == size ? 0 : size)) {
        old = {old.offset + to.offset.constant, old.size, Kind::integer,
               draft.constant(old.size > 4 ? draft.wide : draft.word, 0)};
        draft.known(guard) ? write(own, old) : void();
    }
    for (Cell cell : cells) {
        cell.offset += to.offset.constant;
        if (!draft.known(guard)) {
            const Value old = read(own, cell.offset, cell.size, cell.kind);
            cell.value = cell.kind == Kind::pointer
                             ? Value(choose(guard, *cell.value.pointer, *old.pointer))
                             : draft.select(guard, cell.value.id, old.id);
        }
        write(own, std::move(cell));
    }
}

Cells Importer::fetch(const Pointer& from, std::uint64_t size, const Manner& manner) {
    const Id valid = is_valid(from);
    if (from.which == 0 && (draft.known(valid) || !from.offset.terms.empty())) {
        return fetch_from(from.region, from, size, manner, valid);
    }
    Cells all;
    for (const std::uint32_t region : from.regions()) {
        const Id chosen = draft.both(
            valid,
            from.which == 0 ? valid : draft.compare(spv::OpIEqual, from.which, draft.uint(region)));
        for (Cell cell : fetch_from(region, from, size, manner, chosen)) {
            const Value other = read(all, cell.offset, cell.size, cell.kind);
            cell.value = cell.kind == Kind::pointer
                             ? Value(choose(chosen, *cell.value.pointer, *other.pointer))
                             : draft.select(chosen, cell.value.id, other.id);
            write(all, std::move(cell));
        }
    }
    return all;
}

void Importer::put(const Pointer& to, const Cells& cells, std::uint64_t size,
                   const Manner& manner) {
    const Id valid = is_valid(to);
    if (to.which == 0) {
        return put_into(to.region, to, cells, size, manner, valid);
    }
    for (const std::uint32_t region : to.candidates) {
        put_into(region, to, cells, size, manner,
                 draft.both(valid, draft.compare(spv::OpIEqual, to.which, draft.uint(region))));
    }
}

Value Importer::load(const Pointer& from, const Manner& manner) {
    const Type& type = *manner.type;
    const bool is_plain = from.which == 0 && from.subscripts.empty();
    if (const std::uint32_t position =
            is_plain ? in_cells(from.region, from, type.stored_size()) : none;
        position != none && state[position]) {
        return from_cells(type, state[position]->cells, from.offset.constant);
    }
    return from_cells(type, fetch(from, type.stored_size(), manner));
}

void Importer::store(const Pointer& to, Value value, const Manner& manner) {
    Cell cell = as_cell(*manner.type, std::move(value));
    const bool is_plain = to.which == 0 && to.subscripts.empty();
    if (const std::uint32_t position = is_plain ? in_cells(to.region, to, cell.size) : none;
        position != none) {
        cell.offset = to.offset.constant;
        return write(object_to_change(position).cells, std::move(cell));
    }
    put(to, {cell}, cell.size, manner);
}

void Importer::copy(const Pointer& to, Manner writing, const Value& from, Manner reading, Id size) {
    // A variable's type says what the bytes are.
    for (const Pointer* side : {from.pointer.get(), &to}) {
        if (side && regions[side->region].type && side->offset.constant >= 0) {
            reading.type = writing.type = regions[side->region].type;
            reading.start = side->offset.constant;
        }
    }
    const Region& source = regions[from.pointer ? from.pointer->region : 0];
    const bool may_be_padded = reading.type || source.kind != Region::Kind::buffer ||
                               !is_dense(*program.bindings[source.binding].type);
    const auto move = [&](const Sum& skipped, std::uint64_t bytes) {
        const auto further = [&](Pointer pointer) {
            pointer.offset.add(skipped, 1);
            pointer.extent = skipped == Sum() ? pointer.extent : 0;
            return pointer;
        };
        Cells cells = from.pointer ? fetch(further(*from.pointer), bytes, reading) : Cells();
        for (std::uint64_t offset = 0; !from.pointer && offset < bytes;
             offset = cells.back().end()) {
            const std::uint32_t leaf = leaf_in(reading, offset).size;
            const std::uint32_t width = leaf == 0 || offset + leaf > bytes ? 1 : leaf;
            const Id byte = draft.convert(width > 4 ? draft.wide : draft.word, from.id);
            cells.push_back(
                {offset, width, Kind::integer,
                 draft.with(spv::OpIMul, byte, 0x0101010101010101 >> (64 - 8 * width))});
        }
        for (Cell& cell : cells) {
            // It may be padding, which is garbage and no fault.
            if (checks.uninitialized && may_be_padded && !cell.value.pointer &&
                !draft.known(cell.value.id) && leaf_in(reading, cell.offset).size == 0) {
                cell.value =
                    draft.add(spv::OpCopyObject, draft[cell.value.id].type, {cell.value.id});
                module.trusted.insert(cell.value.id);
            }
        }
        put(further(to), cells, bytes, writing);
    };
    if (draft.known(size).value_or(~0ULL) <= most_in_cells) {
        return move({}, draft[size].bits);
    }
    // What the loop touches has to be in memory before it.
    for (const Pointer* side : {from.pointer.get(), &to}) {
        for (const std::uint32_t region : side ? side->regions() : std::set<std::uint32_t>()) {
            in_cells(region, {.offset = {0, {{draft.add(spv::OpUndef, draft.wide, {}), 1}}}}, 1);
        }
    }
    const std::uint32_t step = std::min({writing.alignment, from.pointer ? reading.alignment : 16,
                                         1U << std::min(draft[size].zeros, 4U)});
    const Id counter = draft.new_variable(draft.wide);
    draft.add(spv::OpStore, 0, {counter, draft.constant(draft.wide, 0)});
    draft.cut();
    const std::uint32_t header = draft.current;
    const Id round = draft.recall(counter, draft.anything(draft.wide));
    draft.branch(
        draft.pure(spv::OpULessThan, draft.boolean, {round, draft.with(spv::OpUDiv, size, step)}));
    draft.cut();
    move({0, {{round, step}}}, step);
    draft.add(spv::OpStore, 0, {counter, draft.with(spv::OpIAdd, round, 1)});
    draft.blocks[draft.current].targets[0] = header;
    draft.blocks[header].loop_end = draft.current;
    draft.open(std::array{Draft::Way{header, 1}});
}

} // namespace kernlet::compiler::llvm
