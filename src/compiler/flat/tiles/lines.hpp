#pragma once

#include "compiler/flat/tiles/places.hpp"
#include "compiler/flat/tiles/window.hpp"

namespace kernlet::compiler::flat {

/// A window's elements, by their line and their place along it.
class Lines {
  public:
    Lines(const Window& window, Number number, bool by_rows)
        : window_(window), code_(*window.start.builder), number_(number),
          lines_(by_rows ? window.rows : window.columns),
          along_(by_rows ? window.columns : window.rows), pitch_(bytes_of(lines_)),
          step_(bytes_of(along_)),
          first_(window.start + convert(Type::u64, lines_.offset, true) * pitch_ +
                 convert(Type::u64, along_.offset, true) * step_) {}

    /// Whether each line is one stretch of memory, which starts at a multiple of so many bytes.
    Term is_aligned(std::uint32_t bytes) const {
        return equal(along_.stride, code_.uint(1)) &
               is_zero(convert(Type::u32, first_ | pitch_) & (bytes - 1));
    }
    /// Whether so many lines of this length, from that element on, lie in the matrix.
    Term is_inside(Term line, Term along, std::uint32_t lines = 1, std::uint32_t length = 1) const {
        return holds(lines_, line, lines) & holds(along_, along, length);
    }
    /// The same for the region.
    Term exists(Term offset, std::uint32_t lines = 1, std::uint32_t length = 1) const {
        const Term last = pitch_ * (lines - 1) + step_ * (length - 1);
        return less(offset, window_.end) &
               (last.constant() == 0 ? code_.boolean(true) : less(last, window_.end - offset));
    }
    Term is_whole(std::uint32_t lines, std::uint32_t length) const {
        return is_inside(code_.uint(0), code_.uint(0), lines, length) &
               exists(first_, lines, length);
    }

    Term offset_of(Place line, Place along) const {
        return own_offset(line, along) + pitch_ * line.more + step_ * along.more;
    }

    Terms load(Term guard, Place line, Place along, std::uint32_t count) const {
        Node node = access(Op::load, guard, line, along, count);
        node.type = number_.stored();
        return code_.add_several(std::move(node));
    }
    void store(Term guard, Place line, Place along, const Terms& values) const {
        Node node = access(Op::store, guard, line, along, values.size());
        std::ranges::copy(values_of(values), std::back_inserter(node.in));
        code_.add(std::move(node));
    }
    void start_copy(Term guard, Place line, Place along, std::uint32_t count, Term to) const {
        Node node = access(Op::start_copy, guard, line, along, count);
        node.in.insert(node.in.end(), {to.value, code_.boolean(false).value});
        node.count = count * std::exchange(node.access.bytes, 4) / 4;
        code_.add(std::move(node));
    }

    /// One element, which may lie anywhere.
    Term load_any(Place line, Place along) const {
        const Term offset = offset_of(line, along), inside = is_inside(line.whole(), along.whole());
        return select(inside, load(inside & exists(offset), line, along, 1)[0], window_.fill);
    }
    void store_any(Place line, Place along, Term value) const {
        store(is_inside(line.whole(), along.whole()) & exists(offset_of(line, along)), line, along,
              {value});
    }

  private:
    Term bytes_of(const Window::Axis& axis) const {
        return convert(Type::u64, axis.stride) * number_.bytes();
    }
    static Term holds(const Window::Axis& axis, Term from, std::uint32_t count) {
        const Term first = axis.offset + from;
        return count == 1 ? less(first, axis.size)
                          : less(first, axis.size) & less(first + (count - 1), axis.size);
    }
    Term own_offset(Place line, Place along) const {
        return first_ +
               (convert(Type::u64, line.own) * pitch_ + convert(Type::u64, along.own) * step_);
    }
    /// One instruction then leads from each of a thread's addresses to any other.
    Node access(Op op, Term guard, Place line, Place along, std::uint32_t count) const {
        const bool is_turned = !along_.stride.constant();
        const Term far = is_turned ? along_.stride : lines_.stride;
        const Term near = is_turned ? pitch_ * line.more : step_ * along.more;
        const std::uint64_t steps = is_turned ? along.more : line.more;
        const Term inner = own_offset(line, along) + (near.constant() ? like(near, 0) : near);
        return {.op = op,
                .in = values_of({guard, steps == 0 ? code_.uint(0) : far, inner}),
                .access = {.region = window_.region,
                           .bytes = std::uint8_t(number_.bytes()),
                           .alignment = std::uint8_t(count * number_.bytes()),
                           .is_volatile = window_.is_volatile,
                           .offset = near.constant().value_or(0),
                           .stride = steps * number_.bytes()},
                .count = count};
    }

    const Window& window_;
    Builder& code_;
    Number number_;
    Window::Axis lines_, along_;
    Term pitch_, step_, first_;
};

} // namespace kernlet::compiler::flat
