// Loads and stores of tiles, as SPV_NV_cooperative_matrix2 addresses them. Each is written both as
// a whole and element by element. Which way holds is nearly always a constant, though only once the
// variables are values.

#include "compiler/flat/flatten/flattener.hpp"
#include "compiler/flat/tiles/places.hpp"
#include "compiler/flat/tiles/window.hpp"
#include "compiler/spirv/tensor_transfer.hpp"
#include "core/round_up.hpp"

#include <numeric>

namespace kernlet::compiler::flat {
namespace {

Term wide(Term value) { return convert(Type::u64, value); }
Term at_least_one(Term value) { return select(is_zero(value), like(value, 1), value); }

class TensorMover {
  public:
    TensorMover(Flattener& self, const Instruction& each)
        : self_(self), code_(self.code), module_(self.module), transfer_(each),
          tile_(self.tile_of(module_.type_of(each[1]))), share_(self.scalars(each[1])),
          pointer_(self.pointer(each[0])), layout_(self.scalars(each[2])),
          mode_(module_.integer(module_.definition(module_.type_of(each[2]))[1])) {
        if (pointer_.region >= Pointer::zeros) {
            throw module_.error(
                "a tile cannot be moved through a variable pointer. Index the array itself.");
        }
        read_view(transfer_.view_position != 0 ? each[transfer_.view_position] : 0);
        for (std::size_t axis = 0; axis < layout_.axes; ++axis) {
            const Term size = layout_.size(axis);
            layout_.size(axis) = select(is_negative(size), like(size, 0x7fffffff), size);
        }
        std::uint64_t alignment = unit_ = tile_.number.bytes();
        if (transfer_.decode != 0) {
            const auto& block = self.layouts.of(
                module_.pointee_of(module_.functions.at(transfer_.decode).parameters[0].result));
            unit_ = std::max<std::uint64_t>(round_up(block.size, block.alignment), 1);
            alignment = 1;
        }
        const bool shared =
            (transfer_.memory_access &
             (spv::MemoryAccessVolatileMask | spv::MemoryAccessMakePointerAvailableMask |
              spv::MemoryAccessMakePointerVisibleMask)) != 0;
        window_.region = pointer_.region;
        window_.is_volatile = (pointer_.is_volatile || shared) &&
                              pointer_.storage != spv::StorageClassWorkgroup &&
                              code_.code.regions[pointer_.region].writable;
        window_.start = offset_of(pointer_);
        // Nothing is moved through a misaligned pointer, on which a GPU would fault.
        window_.end = select(is_zero(window_.start & double(alignment - 1)),
                             region_size() & -double(alignment), like(window_.start, 0));
        const Type bits = tile_.number.bits == 64 ? Type::u64 : Type::u32;
        window_.fill =
            bitcast(tile_.number.stored(), Number{Number::Kind::integer, tile_.number.bits}.narrow(
                                               convert(bits, layout_.clamp_value())));
    }

    Terms move() {
        Window window = window_;
        const Term is_plain = find_window(window);
        return code_.choose(
            is_plain, [&] { return as_whole(window); }, [&] { return by_elements(); });
    }

  private:
    Term region_size() {
        const Region& region = code_.code.regions[pointer_.region];
        return region.kind != Region::Kind::buffer
                   ? code_.constant(Type::u64, region.size)
                   : code_.add({.op = Op::length,
                                .type = Type::u64,
                                .access = {.region = pointer_.region, .stride = 1}});
    }

    void read_view(Id view) {
        if (view == 0) {
            for (std::size_t axis = 0; axis < layout_.axes; ++axis) {
                order_.push_back(axis);
            }
            return;
        }
        const Instruction& type = module_.definition(module_.type_of(view));
        for (const Id axis : std::span(type.operands).subspan(2)) {
            order_.push_back(module_.integer(axis));
        }
        const Terms fields = self_.scalars(view);
        const auto rest = fields.begin() + (module_.integer(type[1]) != 0 ? 2 * order_.size() : 0);
        view_ = Terms(fields.begin(), rest);
        clip_ = Terms(rest, fields.end());
        if (view_.empty() && order_.size() != layout_.axes) {
            throw module_.error("a tensor view without sizes of its own must have as many "
                                "dimensions as its layout");
        }
    }

    /// Gives whether the tile is such a window: its columns are one whole span, its rows lie in the
    /// next span that is not 1, and nothing else moves an element.
    Term find_window(Window& window) {
        const Term zero = code_.uint(0), one = code_.uint(1);
        if (transfer_.decode != 0 || transfer_.check != 0 || !view_.empty() || layout_.axes == 1 ||
            mode_ != spv::TensorClampModeConstant) {
            return code_.boolean(false);
        }
        const auto axis_of = [&](std::size_t axis) {
            return Window::Axis{layout_.stride(axis), layout_.offset(axis), layout_.size(axis)};
        };
        Term is_plain = code_.boolean(true), is_inside = is_plain, found = zero;
        if (!clip_.empty()) {
            is_plain = is_zero(clip_[0] | clip_[2]) &
                       !less(clip_[1], code_.uint(tile_.layout.rows)) &
                       !less(clip_[3], code_.uint(tile_.layout.columns));
        }
        window.rows = window.columns = {zero, zero, zero};
        for (auto axis = order_.rbegin(); axis != order_.rend(); ++axis) {
            const Term span = layout_.span(*axis), counts = !equal(span, one);
            const Term is_columns = counts & is_zero(found), is_rows = counts & equal(found, one);
            const auto take = [&](Term condition, Window::Axis& to) {
                const Window::Axis own = axis_of(*axis);
                to = {select(condition, own.stride, to.stride),
                      select(condition, own.offset, to.offset),
                      select(condition, own.size, to.size)};
            };
            take(is_columns, window.columns);
            take(is_rows, window.rows);
            is_plain = is_plain & equal(layout_.block(*axis), one) &
                       ((!is_columns) | equal(span, code_.uint(tile_.layout.columns))) &
                       ((!is_rows) | !less(span, code_.uint(tile_.layout.rows)));
            const Term taken = is_columns | is_rows;
            is_inside = is_inside & (taken | less(layout_.offset(*axis), layout_.size(*axis)));
            window.start = window.start + wide(select(taken, zero, layout_.offset(*axis))) *
                                              wide(layout_.stride(*axis)) * double(unit_);
            found = select(taken, found + 1, found);
        }
        window.rows.size = select(is_inside, window.rows.size, zero);
        return is_plain & equal(found, code_.uint(2));
    }

    Terms as_whole(const Window& window) {
        Node node = window.node(transfer_.stores ? Op::tile_store : Op::tile_load, tile_.number);
        node.which = self_.list_tiles({tile_});
        if (transfer_.stores) {
            std::ranges::copy(values_of(share_), std::back_inserter(node.in));
            code_.add(std::move(node));
            return {};
        }
        node.type = tile_.number.stored();
        node.count = share_.size();
        return code_.add_several(std::move(node));
    }

    /// The digits of `high * width + low`, where each of the axes in `order` has its size for a
    /// base. As a rule the last is `width`, and then no division is left.
    Terms digits_of(Term high, Term low, Term width, const std::vector<std::size_t>& order,
                    const std::function<Term(std::size_t)>& size_of) {
        Terms digits(order.size());
        Term rest = high * width + low;
        for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
            const Term size = at_least_one(size_of(*axis));
            const Term is_last = code_.boolean(axis == order.rbegin()) & equal(size, width);
            digits[*axis] = select(is_last, low, apply(Op::remainder, rest, size));
            rest = select(is_last, high, rest / size);
        }
        return digits;
    }

    Terms place_in_slice(Term row, Term column, Term width) {
        const auto span = [&](std::size_t axis) { return layout_.span(axis); };
        if (view_.empty()) {
            return digits_of(row, column, width, order_, span);
        }
        const Terms in_view =
            digits_of(row, column, width, order_, [&](std::size_t axis) { return view_[axis]; });
        Term index = code_.uint(0);
        for (std::size_t axis = 0; axis < in_view.size(); ++axis) {
            index = index + in_view[axis] * view_[in_view.size() + axis];
        }
        std::vector<std::size_t> in_order(layout_.axes);
        std::iota(in_order.begin(), in_order.end(), 0);
        return digits_of(code_.uint(0), index, code_.uint(0), in_order, span);
    }

    Term clamped(Term at, Term size) {
        const auto wrapped = [&](Term period) {
            const Term below = apply(Op::remainder, ~at, period);
            return select(is_negative(at), period - 1 - below, apply(Op::remainder, at, period));
        };
        switch (mode_) {
        case spv::TensorClampModeClampToEdge:
            return select(is_negative(at), like(at, 0), minimum(at, size - 1));
        case spv::TensorClampModeRepeat: return wrapped(at_least_one(size));
        case spv::TensorClampModeRepeatMirrored: {
            const Term period = 2 * size - 2, turn = wrapped(at_least_one(period));
            return select(less(turn, size), turn, period - turn);
        }
        default: return at;
        }
    }

    Terms by_elements() {
        const bool keeps = transfer_.stores || !clip_.empty();
        // Unrolled, the elements of one block share what their decoding loads.
        return self_.for_each_element(
            tile_, std::vector<Terms>(keeps ? 1 : 0, share_),
            [&](Term row, Term column, const Terms& old) { return move_element(row, column, old); },
            transfer_.decode == 0 || self_.target != Target::cuda);
    }

    Terms move_element(Term row, Term column, const Terms& old) {
        Term is_wanted = code_.boolean(true), width = code_.uint(tile_.layout.columns);
        if (!clip_.empty()) {
            is_wanted = (!less(row, clip_[0])) & less(row - clip_[0], clip_[1]) &
                        (!less(column, clip_[2])) & less(column - clip_[2], clip_[3]);
            row = row - clip_[0];
            column = column - clip_[2];
            width = minimum(width, clip_[3]);
        }
        Term is_inside = is_wanted, offset = window_.start;
        Terms blocks, within;
        for (std::size_t axis = 0; const Term& step : place_in_slice(row, column, width)) {
            const Term at = clamped(step + layout_.offset(axis), layout_.size(axis));
            is_inside = is_inside & less(at, layout_.size(axis));
            blocks.push_back(at / layout_.block(axis));
            within.push_back(apply(Op::remainder, at, layout_.block(axis)));
            offset = offset + wide(blocks.back()) * (wide(layout_.stride(axis++)) * double(unit_));
        }
        const Term exists = less(offset, window_.end);
        if (transfer_.check != 0) {
            const Term stores_nan = transfer_.stores && tile_.number.is_real()
                                        ? is_inside & is_nan(tile_.number.widen(old[0]))
                                        : code_.boolean(false);
            self_.call(transfer_.check, {Terms{is_inside & !exists}, Terms{offset / double(unit_)},
                                         Terms{window_.end / double(unit_)}, Terms{stores_nan}});
        }
        const Pointer at{.region = window_.region,
                         .stride = 1,
                         .index = offset,
                         .inner = code_.uint(0),
                         .alignment = unit_,
                         .is_volatile = window_.is_volatile};
        if (transfer_.stores) {
            self_.access(Op::store, at, is_inside & exists, tile_.number, 1, old);
            return {};
        }
        Term found;
        if (transfer_.decode != 0) {
            // Its loads have guards of their own, but it may have effects.
            self_.decoded_region = window_.region;
            const Terms block{code_.uint(window_.region), offset};
            found = code_.choose(
                is_inside,
                [&] {
                    return self_.call(transfer_.decode, {block, blocks, within});
                },
                [&] { return Terms{window_.fill}; })[0];
        } else {
            found = select(is_inside,
                           self_.access(Op::load, at, is_inside & exists, tile_.number, 1)[0],
                           window_.fill);
        }
        return {clip_.empty() ? found : select(is_wanted, found, old[0])};
    }

    Flattener& self_;
    Builder& code_;
    const spirv::Module& module_;
    const spirv::TensorTransfer transfer_;
    const Tile tile_;
    const Terms share_;
    const Pointer pointer_;
    spirv::TensorFields<Term> layout_;
    const std::uint32_t mode_;
    /// The view's axes from the outermost on, its sizes and strides if it has any, and its clip.
    std::vector<std::size_t> order_;
    Terms view_, clip_;
    /// The bytes that a stride counts.
    std::uint64_t unit_ = 0;
    /// Without its axes.
    Window window_;
};

} // namespace

bool flatten_tensor(Flattener& self, const Instruction& each) {
    if (spirv::is_tensor_transfer(each.op)) {
        self.define(each, TensorMover(self, each).move());
        return true;
    }
    if (each.op < spv::OpCreateTensorLayoutNV || each.op > spv::OpTensorLayoutSetBlockSizeNV) {
        return false;
    }
    // After `spell_out_tensors`, each of these adds the next fields.
    Terms fields;
    for (const Id operand : each.operands) {
        std::ranges::copy(self.scalars(operand), std::back_inserter(fields));
    }
    self.define(each, std::move(fields));
    return true;
}

} // namespace kernlet::compiler::flat
