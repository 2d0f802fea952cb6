#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cpu/passes.hpp"

namespace kernlet::compiler::flat {
namespace {

/// Past this many guarded accesses, LLVM would spend its time on their branches.
constexpr std::ptrdiff_t most_branches = 100;

class Brancher final : public Copier {
  public:
    Brancher(const Code& from, Builder& to) : Copier(from, to) {
        for (const Value value : deepest_first(from, is_plain)) {
            if (!from.is_constant(from[value].in[0], 1) && std::ssize(branched_) < most_branches) {
                branched_.insert(value);
            }
        }
    }

  private:
    static bool is_plain(const Node& node) {
        return (node.op == Op::load || node.op == Op::store) && node.access.step == 0;
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        Terms x = operands_of(value);
        const bool is_call = node.op == Op::call || node.op == Op::watch || is_atomic(node.op);
        if (!is_call && !branched_.contains(value)) {
            return copy(value, x);
        }
        const Term guard = std::exchange(x[0], to.boolean(true));
        Terms zeros;
        for (const Type type : result_types(node)) {
            zeros.push_back(to.constant(type, 0));
        }
        const auto unguarded = [&] {
            Terms results = is_atomic(node.op) ? atomic(value, x) : copy(value, x);
            results.resize(zeros.size());
            return results;
        };
        return to.choose(
            guard, unguarded, [&] { return zeros; },
            node.op == Op::call ? std::nullopt : std::optional(true));
    }

    Terms atomic(Value value, const Terms& x) {
        const Node& node = from[value];
        const auto plain = [&](Op op, const Terms& stored) {
            Node made{.op = op,
                      .type = op == Op::store ? Type::none : node.type,
                      .in = values_of({x[0], x[1], x[2]}),
                      .access = node.access};
            std::ranges::copy(values_of(stored), std::back_inserter(made.in));
            return to.add(std::move(made));
        };
        const auto changed = [&](Term old) {
            return node.op == Op::compare_swap ? select(equal(old, x[3]), x[4], old)
                   : node.combiner == Op::copy ? x[3]
                                               : apply(node.combiner, old, x[3]);
        };
        if (from.region_of(node).kind == Region::Kind::group) {
            const Term old = node.op == Op::atomic_store ? x[3] : plain(Op::load, {});
            if (node.op != Op::atomic_load) {
                plain(Op::store, {changed(old)});
            }
            return {old};
        }
        if (node.op != Op::atomic || node.combiner == Op::add) {
            return copy(value, x);
        }
        // Most minima change nothing, and then other cores can keep the word in their caches.
        const Term old = plain(Op::atomic_load, {});
        return to.choose(
            equal(changed(old), old), [&] { return Terms{old}; }, [&] { return copy(value, x); });
    }

    std::set<Value> branched_;
};

} // namespace

void branch_on_guards(Code& code) {
    with_functions(code, [](Code& each) {
        rewrite_with<Brancher>(each);
        simplify(each);
    });
}

} // namespace kernlet::compiler::flat
