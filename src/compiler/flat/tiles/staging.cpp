#include "compiler/flat/tiles/staging.hpp"

#include "core/round_up.hpp"

namespace kernlet::compiler::flat {
namespace {

/// The swizzle repeats after so many lines.
constexpr std::uint32_t swizzled_lines = 8;

/// How many of a thread's elements are neighbours in a line.
std::uint32_t run_of(const Staging& form, const TileLayout& layout, const Picking& picking) {
    return form.by_rows != (picking.turns != 0) && picking.step == 1 ? layout.run : 1;
}

} // namespace

std::uint32_t Staging::size() const {
    return round_up(lines() * (length() * bytes() + padding), staging_alignment);
}

Place Staged::place_of(Place line, Place along) const {
    const std::uint32_t pitch = form.pitch(), more = along.more * form.bytes(), span = form.span;
    Term byte = along.own * form.bytes();
    if (span == 0) {
        return {start + (line.own * pitch + byte), offset + line.more * pitch + more};
    }
    const std::uint32_t panel = form.lines() * span, rest = line.more % swizzled_lines;
    Term own = (line.own + rest) * pitch;
    const Term swizzle = own >> 3 & (span - 16);
    byte = byte + more % span;
    if (start.builder->code.upper_bound(byte.value) >= span) {
        own = own + byte / span * panel;
        byte = byte & (span - 1);
    }
    return {start + (own + (byte ^ swizzle)),
            offset + (line.more - rest) * pitch + more / span * panel};
}

Term Staged::address_of(Place line, Place along) const {
    Builder& code = *start.builder;
    const Place place = Staged{form, region, code.uint(0), offset}.place_of(line, along);
    const Term first = code.add({.op = Op::start, .type = Type::u64, .access = {region}});
    return convert(Type::u32, first) + place.own + start + place.more;
}

Terms Staged::read(Place line, Place along, std::uint32_t count, Op op) const {
    const Place place = place_of(line, along);
    const auto bytes = std::uint8_t(op == Op::load ? form.bytes() : 4);
    Node node = plain_access(op != Op::load    ? Type::u32
                             : form.is_widened ? Type::f32
                                               : form.number.stored(),
                             {.region = region,
                              .bytes = bytes,
                              .alignment = std::uint8_t(std::min(bytes * count, 16U)),
                              .offset = place.more,
                              .stride = 1},
                             place.own);
    node.op = op;
    node.count = count;
    return start.builder->add_several(std::move(node));
}

void Staged::write(Place line, Place along, const Terms& values, std::optional<Term> guard) const {
    Builder& code = *start.builder;
    const Place place = place_of(line, along);
    Node node{.op = Op::store,
              .in = values_of({guard.value_or(code.boolean(true)), place.own, code.uint(0)}),
              .access = {.region = region,
                         .bytes = std::uint8_t(form.bytes()),
                         .alignment = std::uint8_t(form.bytes() * values.size()),
                         .offset = place.more,
                         .stride = 1},
              .count = std::uint32_t(values.size())};
    for (const Term& value : values) {
        node.in.push_back((form.is_widened ? form.number.widen(value) : value).value);
    }
    code.add(std::move(node));
}

Terms Staged::read_share(const TileLayout& layout, const Picking& picking) const {
    const Places places(*start.builder, layout);
    const auto picked = [&](Place place, std::uint32_t more) {
        return Place{place.own * picking.step, place.more * picking.step + more};
    };
    const std::uint32_t run = run_of(form, layout, picking);
    Terms share;
    for (std::uint32_t i = 0; i < layout.share(); i += run) {
        const Place row = picked(places.row(i / layout.own_columns()), picking.row),
                    column = picked(places.column(i % layout.own_columns()), picking.column);
        for (const Term& value : form.by_rows != (picking.turns != 0) ? read(row, column, run)
                                                                      : read(column, row, run)) {
            share.push_back(form.is_widened ? form.number.narrow(value) : value);
        }
    }
    return share;
}

void Staged::write_share(const TileLayout& layout, const Terms& share) const {
    const Places places(*start.builder, layout);
    const std::uint32_t run = run_of(form, layout, {});
    when(places.is_owner(), [&] {
        for (std::uint32_t i = 0; i < share.size(); i += run) {
            const Place row = places.row(i / layout.own_columns()),
                        column = places.column(i % layout.own_columns());
            const Terms values(&share[i], &share[i] + run);
            form.by_rows ? write(row, column, values) : write(column, row, values);
        }
    });
}

} // namespace kernlet::compiler::flat
