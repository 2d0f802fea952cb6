// Tiles between a window and group memory on cuda. The group's threads take a tile's pieces of 16
// bytes in turn.
//
// While tensor cores run, any other instruction takes about eight cycles. So a usual tile gets one
// test, of which only what moves with a loop is left in that loop.

#include "compiler/flat/tiles/lines.hpp"
#include "compiler/flat/tiles/staging.hpp"
#include "core/round_up.hpp"

#include <numeric>

namespace kernlet::compiler::flat {
namespace {

constexpr std::uint32_t piece_bytes = 16;

class PieceCopy {
  public:
    enum class Way : std::uint8_t { in, in_background, out };

    PieceCopy(const Window& window, const Staged& staged, Way way)
        : code_(*staged.start.builder), window_(window), staged_(staged), form_(staged.form),
          lines_(window, form_.number, form_.by_rows),
          across_(form_.by_rows ? window.rows : window.columns),
          along_(form_.by_rows ? window.columns : window.rows), way_(way),
          count_(piece_bytes / form_.bytes()), in_line_(form_.length() / count_),
          total_(in_line_ * form_.lines()), threads_(volume(code_.code.group_size)),
          turns_(round_up(total_, threads_) / threads_), thread_(code_.input(local_index)) {}

    /// Computes, for nothing but the Builder to find them again, the values that the quick ways
    /// need.
    void anticipate() const {
        is_sound(true);
        is_sound(false);
        for (std::uint32_t turn = 0; turn < turns_; ++turn) {
            const Piece at = piece_at(code_.uint(turn));
            address_of(at);
            staged_.address_of(at.line, at.along);
        }
    }

    /// `after_stores` follows what the threads store themselves in a copy in the background.
    void run(Term is_wanted, const std::function<void()>& after_stores) const {
        const auto with_care = [&] {
            const Term is_aligned = lines_.is_aligned(alignment());
            code_.repeat(
                turns_, [&](Term turn) { move_with_care(turn, is_aligned); }, true);
            after_stores();
        };
        const bool can_cut = way_ == Way::in_background;
        either(
            is_wanted & is_sound(true), [&] { move_all(false); },
            [&] {
                when(is_wanted, [&] {
                    either(
                        can_cut ? is_sound(false) : code_.boolean(false), [&] { move_all(true); },
                        with_care);
                });
            });
    }

  private:
    struct Piece {
        Term is_own;
        Place line, along;
    };

    Term wide(Term value) const { return convert(Type::u64, value); }
    /// In the window.
    Term pitch() const { return across_.stride * form_.number.bytes(); }

    std::uint32_t alignment() const { return count_ * form_.number.bytes(); }

    /// Whether the pieces are aligned, and all of the matrix that the tile covers lies in the
    /// region. The tile must be `whole`, or else be filled up with whole pieces of zeros after its
    /// start.
    Term is_sound(bool whole) const {
        const Term zero = code_.uint(0);
        std::array<Term, 2> holds{
            equal(along_.stride, code_.uint(1)) &
                less(across_.stride, code_.uint(~0U / form_.bytes() / lines_at_once())) &
                is_zero(pitch() & (alignment() - 1)),
            code_.boolean(true)};
        const auto require = [&](bool moves, Term condition) {
            holds[moves] = holds[moves] & condition;
        };
        // The most that the tile may reach on an axis.
        const auto last_of = [&](const Window::Axis& axis, std::uint32_t count) {
            const Term limit =
                select(less(axis.size, code_.uint(count)), zero, axis.size - (count - 1));
            require(axis.moves,
                    whole ? less(axis.offset, limit) : less(axis.offset, code_.uint(1U << 30)));
            return wide((axis.moves ? axis.size : minimum(axis.size, axis.offset + count)) - 1);
        };
        const Term lines = last_of(across_, form_.lines()) * wide(pitch());
        const Term last = lines + last_of(along_, form_.length()) * form_.number.bytes();
        require(along_.moves, is_zero(along_.offset & (count_ - 1)));
        require(window_.moves, is_zero(convert(Type::u32, window_.start) & (alignment() - 1)));
        require(window_.moves, less(window_.start, select(less(last, window_.end),
                                                          window_.end - last, wide(zero))));
        if (!whole) {
            require(false, is_zero(along_.size & (count_ - 1)));
            require(false,
                    is_zero(bitcast(form_.bytes() == 8 ? Type::u64 : Type::u32, window_.fill)));
        }
        return holds[0] & holds[1];
    }

    std::uint32_t lines_at_once() const { return threads_ / std::gcd(in_line_, 8U); }

    Piece piece_at(Term turn) const {
        const Term index = thread_ + turn * threads_;
        const Term is_own =
            total_ % threads_ == 0 ? code_.boolean(true) : less(index, code_.uint(total_));
        // A thread stays in its line for as long as it can, since that needs no new address.
        const std::uint32_t lines = lines_at_once(), abreast = threads_ / lines,
                            steps = in_line_ / abreast;
        if (const auto known = turn.constant(); known && form_.lines() % lines == 0) {
            return {is_own,
                    {thread_ / abreast, std::uint32_t(*known / steps * lines)},
                    {modulo(thread_, abreast) * count_,
                     std::uint32_t(*known % steps * abreast * count_)}};
        }
        return {is_own, {index / in_line_}, {modulo(index, in_line_) * count_}};
    }

    /// Of a piece of a sound tile, without the constant part of its place along the line. Products
    /// are slowest of all beside tensor cores, so pieces share those.
    Term address_of(const Piece& at) const {
        const Term step = code_.uint(form_.bytes());
        const std::array<std::pair<bool, Term>, 3> parts{
            {{window_.moves, window_.start},
             {across_.moves, wide(across_.offset) * wide(pitch())},
             {along_.moves, wide(along_.offset) * wide(step)}}};
        Term sum = code_.add({.op = Op::start, .type = Type::u64, .access = {window_.region}}) +
                   wide(at.line.own) * wide(pitch()) + wide(at.along.own * step);
        for (const bool moving : {false, true}) {
            for (const auto& [moves, part] : parts) {
                sum = moves == moving ? sum + part : sum;
            }
        }
        for (std::uint32_t line = 0; line < at.line.more; line += lines_at_once()) {
            sum = sum + wide(pitch() * lines_at_once());
        }
        return sum;
    }

    /// With `is_cut`, it gets zeros for what lies outside the matrix.
    void start_piece(const Piece& at, bool is_cut) const {
        const auto is_inside = [&](const Window::Axis& axis, Place place) {
            return less_signed(code_.uint(place.more), axis.size - place.own - axis.offset);
        };
        const Term is_zeros = is_cut ? !(is_inside(across_, at.line) & is_inside(along_, at.along))
                                     : code_.boolean(false);
        code_.add({.op = Op::start_copy,
                   .in = values_of({at.is_own, code_.uint(0), address_of(at),
                                    staged_.address_of(at.line, at.along), is_zeros}),
                   .access = {.region = code_.region(Region::Kind::anywhere, true),
                              .bytes = 4,
                              .alignment = piece_bytes,
                              .offset = std::uint64_t{at.along.more} * form_.bytes()},
                   .count = piece_bytes / 4});
    }

    Terms take(const Piece& at) const {
        if (way_ == Way::in_background) {
            lines_.start_copy(at.is_own, at.line, at.along, count_,
                              staged_.address_of(at.line, at.along));
            return {};
        }
        return way_ == Way::in
                   ? lines_.load(at.is_own, at.line, at.along, count_)
                   : code_.choose(
                         at.is_own, [&] { return staged_.read(at.line, at.along, count_); },
                         [&] { return Terms(count_, window_.fill); });
    }
    void put(const Piece& at, const Terms& values) const {
        if (way_ == Way::in) {
            staged_.write(at.line, at.along, values, at.is_own);
        } else if (way_ == Way::out) {
            lines_.store(at.is_own, at.line, at.along, values);
        }
    }

    void move_all(bool is_cut) const {
        if (way_ == Way::in_background) {
            for (std::uint32_t turn = 0; turn < turns_; ++turn) {
                start_piece(piece_at(code_.uint(turn)), is_cut);
            }
            return;
        }
        // Several pieces are under way before the first is put down.
        constexpr std::uint32_t at_once = 4;
        for (std::uint32_t first = 0; first < turns_; first += at_once) {
            std::vector<Terms> taken;
            while (taken.size() < std::min(at_once, turns_ - first)) {
                taken.push_back(take(piece_at(code_.uint(first + taken.size()))));
            }
            for (std::uint32_t i = 0; i < taken.size(); ++i) {
                put(piece_at(code_.uint(first + i)), taken[i]);
            }
        }
    }

    void move_with_care(Term turn, Term is_aligned) const {
        Piece at = piece_at(turn);
        when(std::exchange(at.is_own, code_.boolean(true)), [&] {
            either(
                is_aligned & lines_.is_inside(at.line.own, at.along.own, 1, count_) &
                    lines_.exists(lines_.offset_of(at.line, at.along), 1, count_),
                [&] { put(at, take(at)); }, [&] { move_elements(at.line, at.along); });
        });
    }

    void move_elements(Place line, Place along) const {
        if (way_ == Way::out) {
            for (std::uint32_t i = 0; const Term& value : staged_.read(line, along, count_)) {
                lines_.store_any(line, along + i++, value);
            }
        } else if (way_ == Way::in_background && form_.bytes() >= 4) {
            for (std::uint32_t i = 0; i < count_; ++i) {
                const Term inside = lines_.is_inside(line.own, along.own + i);
                const Term is_read = inside & lines_.exists(lines_.offset_of(line, along + i));
                lines_.start_copy(is_read, line, along + i, 1, staged_.address_of(line, along + i));
                staged_.write(line, along + i,
                              {select(inside, like(window_.fill, 0), window_.fill)}, !is_read);
            }
        } else {
            Terms values;
            while (values.size() < count_) {
                values.push_back(lines_.load_any(line, along + values.size()));
            }
            staged_.write(line, along, values);
        }
    }

    Builder& code_;
    const Window& window_;
    const Staged& staged_;
    const Staging& form_;
    Lines lines_;
    /// The axis that counts lines, and the other.
    const Window::Axis &across_, &along_;
    Way way_;
    /// The elements in a piece, and the pieces in a line and in all.
    std::uint32_t count_, in_line_, total_;
    std::uint32_t threads_, turns_;
    Term thread_;
};

} // namespace

void copy_in(const Window& from, const Staged& to) {
    PieceCopy(from, to, PieceCopy::Way::in).run(to.start.builder->boolean(true), [] {});
}

void copy_out(const Staged& from, const Window& to) {
    PieceCopy(to, from, PieceCopy::Way::out).run(to.start.builder->boolean(true), [] {});
}

void start_copy_in(const Window& from, const Staged& to, Term is_wanted, bool publishes) {
    PieceCopy(from, to, PieceCopy::Way::in_background).run(is_wanted, [&] {
        if (publishes) {
            is_wanted.builder->add(Op::publish_staging, Type::none, {});
        }
    });
}

void anticipate_copy(const Window& from, const Staged& to) {
    PieceCopy(from, to, PieceCopy::Way::in_background).anticipate();
}

} // namespace kernlet::compiler::flat
