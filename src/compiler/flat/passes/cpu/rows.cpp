// The loops round a kernel. The back end calls them once for each row of a thread's share.

#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

class RowWriter {
  public:
    RowWriter(Builder& to, const Code& kernel, const Lanes& lanes)
        : to_(to), kernel_(kernel), lanes_(lanes), first_(argument(0)), end_(argument(1)) {}

    void run_threads() { run_stretch(first_, end_); }

    void run_threads(const Interior& interior) {
        const Term lanes = like(first_, lanes_.count);
        to_.loop(
            {first_, lanes},
            [&](const Terms& round) {
                const Term x = round[0], passed_over = round[1];
                place_in_row(x);
                const Terms reach = include_with(interior.reach, {end_ - x});
                for (std::uint32_t i = 1; i < reach.size(); ++i) {
                    inputs_[first_given + i - 1] = reach[i];
                }
                const Term stop = x + reach[0] / lanes * lanes;
                // Where the test keeps failing, it is made ever less often.
                Terms next = to_.choose(
                    less(x, stop),
                    [&] {
                        return Terms{run_stretch(x, stop, &interior.code), lanes};
                    },
                    [&] {
                        return Terms{run_stretch(x, minimum(end_, x + passed_over)),
                                     passed_over * 2};
                    });
                next.push_back(less(next[0], end_));
                return next;
            },
            true);
    }

    void run_groups() {
        const Extent& size = lanes_.group_size;
        const std::uint32_t threads = volume(size), vectors = lanes_.group_vectors();
        const auto run_vector = [&](Term vector, const Terms& arguments) {
            const Term index = vector * lanes_.count;
            inputs_[local_index] = index;
            inputs_[present_lanes] = minimum(threads - index, to_.uint(lanes_.count));
            Term rest = index;
            for (std::uint32_t axis = 0; axis < 3; rest = rest / double(size[axis++])) {
                inputs_[local_id + axis] = apply(Op::remainder, rest, to_.uint(size[axis]));
                inputs_[global_id + axis] =
                    inputs_[group_id + axis] * double(size[axis]) + inputs_[local_id + axis];
            }
            return include_with(kernel_, arguments);
        };
        to_.loop(
            {convert(Type::u32, first_)},
            [&](const Terms& round) {
                inputs_ = {
                    {group_id, round[0]}, {group_id + 1, argument(2)}, {group_id + 2, argument(3)}};
                if (kernel_.arguments.empty()) {
                    to_.repeat(
                        vectors, [&](Term vector) { run_vector(vector, {}); }, true);
                } else {
                    take_turns(vectors, [&](Term vector, Term point) {
                        return run_vector(vector, {point, vector})[0];
                    });
                }
                return Terms{round[0] + 1, less(round[0] + 1, convert(Type::u32, end_))};
            },
            true);
    }

  private:
    Term argument(std::uint32_t which) {
        return to_.add(
            {.op = Op::argument, .type = to_.code.arguments[which].type, .which = which});
    }

    Terms include_with(const Code& form, const Terms& arguments = {}) {
        return include(
            to_, form, [&](Builder&, const Node& node, const Terms&) -> std::optional<Terms> {
                if (node.op == Op::argument) {
                    return Terms{arguments[node.which]};
                }
                const auto known = node.op == Op::input ? inputs_.find(node.which) : inputs_.end();
                return known == inputs_.end() ? std::nullopt : std::optional(Terms{known->second});
            });
    }

    void place_in_row(Term x) {
        inputs_[global_id] = convert(Type::u32, x);
        inputs_[global_id + 1] = argument(2);
        inputs_[global_id + 2] = argument(3);
        inputs_[present_lanes] = convert(Type::u32, minimum(end_ - x, like(x, lanes_.count)));
    }

    /// Runs the vectors from `x` on that start before `stop`. Gives where the next would start.
    Term run_stretch(Term x, Term stop, const Code* interior = nullptr) {
        return to_.loop(
            {x},
            [&](const Terms& round) {
                place_in_row(round[0]);
                include_with(interior ? *interior : kernel_);
                return Terms{round[0] + lanes_.count, less(round[0] + lanes_.count, stop)};
            },
            interior || lanes_.count > 1)[0];
    }

    /// Each vector runs up to its next barrier, in turn. One that has ended holds up no other.
    void take_turns(std::uint32_t vectors,
                    const std::function<Term(Term vector, Term point)>& turn) {
        const auto region = std::uint32_t(to_.code.regions.size());
        to_.code.regions.push_back(
            {.kind = Region::Kind::thread, .size = 4ULL * vectors, .name = "resume points"});
        const auto point_of = [&](Term vector, std::optional<Term> stored) {
            return to_.add(plain_access(Type::u32,
                                        {.region = region, .bytes = 4, .alignment = 4, .stride = 4},
                                        vector, stored));
        };
        to_.repeat(vectors, [&](Term vector) { point_of(vector, to_.uint(0)); });
        to_.loop(
            {},
            [&](const Terms&) {
                // The bits that all points have in common: every one, once all vectors have ended.
                const Term common = to_.loop(
                    {to_.uint(0), to_.uint(ended)},
                    [&](const Terms& round) {
                        const Term vector = round[0], point = point_of(vector, std::nullopt);
                        const Term next = to_.choose(
                            equal(point, to_.uint(ended)), [&] { return Terms{point}; },
                            [&] { return Terms{turn(vector, point)}; })[0];
                        point_of(vector, next);
                        return Terms{vector + 1, round[1] & next,
                                     less(vector + 1, to_.uint(vectors))};
                    },
                    true)[1];
                return Terms{!equal(common, to_.uint(ended))};
            },
            true);
    }

    Builder& to_;
    const Code& kernel_;
    const Lanes& lanes_;
    const Term first_, end_;
    std::map<std::uint32_t, Term> inputs_;
};

} // namespace

void loop_over_row(Code& code, const Lanes& lanes, const std::optional<Interior>& interior) {
    const Code kernel = take(code);
    code.name.clear();
    code.arguments = {{Type::u64}, {Type::u64}, {Type::u32}, {Type::u32}};
    Builder builder(code);
    RowWriter writer(builder, kernel, lanes);
    interior     ? writer.run_threads(*interior)
    : lanes.rows ? writer.run_threads()
                 : writer.run_groups();
    simplify(code);
}

} // namespace kernlet::compiler::flat
