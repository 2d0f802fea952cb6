// Bytes whose values are at hand, read and written as any type.

#include <algorithm>

#include "compiler/read/llvm/importer.hpp"

namespace kernlet::compiler::llvm {

Value Importer::read(const Cells& cells, std::uint64_t offset, std::uint32_t size, Kind kind) {
    auto cell = std::ranges::upper_bound(cells, offset, {}, &Cell::end);
    if (cell != cells.end() && cell->offset == offset && cell->size == size && cell->kind == kind) {
        return cell->value;
    }
    const Id type = size > 4 ? draft.wide : draft.word;
    Id bits = draft.constant(type, 0);
    for (; cell != cells.end() && cell->offset < offset + size; ++cell) {
        Id part =
            cell->value.pointer ? address_of(*cell->value.pointer) : draft.bits_of(cell->value.id);
        const std::uint64_t first = std::max(cell->offset, offset);
        part = draft.convert(
            type, draft.with(spv::OpShiftRightLogical, part, 8 * (first - cell->offset)));
        part = draft.with(spv::OpShiftLeftLogical, part, 8 * (first - offset));
        bits = draft.apply(spv::OpBitwiseOr, bits,
                           cell->end() > offset + size ? draft.wrapped(part, 8 * size) : part);
    }
    return kind == Kind::pointer   ? Value(at_address(bits))
           : kind == Kind::integer ? bits
                                   : draft.from_bits(draft.type_of(kind, 0), bits);
}

Cells Importer::slice(const Cells& cells, std::uint64_t offset, std::uint64_t size) {
    Cells part;
    for (auto cell = std::ranges::upper_bound(cells, offset, {}, &Cell::end);
         cell != cells.end() && cell->offset < offset + size; ++cell) {
        const std::uint64_t first = std::max(cell->offset, offset);
        const auto length = std::uint32_t(std::min(cell->end(), offset + size) - first);
        const Kind kind = length == cell->size ? cell->kind : Kind::integer;
        part.push_back({first - offset, length, kind, read(cells, first, length, kind)});
    }
    return part;
}

void Importer::write(Cells& cells, Cell cell) {
    const auto first = std::ranges::upper_bound(cells, cell.offset, {}, &Cell::end);
    if (first != cells.end() && first->offset == cell.offset && first->size == cell.size) {
        *first = std::move(cell);
        return;
    }
    const auto last = std::ranges::lower_bound(first, cells.end(), cell.end(), {}, &Cell::offset);
    const auto rest = [&](std::uint64_t begin, std::uint64_t end) {
        return Cell{begin, std::uint32_t(end - begin), Kind::integer,
                    read(cells, begin, end - begin, Kind::integer)};
    };
    Cells pieces{cell};
    if (first != last && first->offset < cell.offset) {
        pieces.insert(pieces.begin(), rest(first->offset, cell.offset));
    }
    if (first != last && last[-1].end() > cell.end()) {
        pieces.push_back(rest(cell.end(), last[-1].end()));
    }
    cells.insert(cells.erase(first, last), pieces.begin(), pieces.end());
}

Cell Importer::as_cell(const Type& type, Value value) {
    if (type.bits == 1) {
        value = draft.select(value.id, draft.uint(1), draft.uint(0));
    }
    return {0, type.stored_size(), type.kind, std::move(value)};
}

Value Importer::from_cells(const Type& type, const Cells& cells, std::uint64_t offset) {
    Value value = read(cells, offset, type.stored_size(), type.kind);
    return type.bits == 1 ? draft.negated(draft.compare(spv::OpIEqual, value.id, draft.uint(0)))
                          : value;
}

} // namespace kernlet::compiler::llvm
