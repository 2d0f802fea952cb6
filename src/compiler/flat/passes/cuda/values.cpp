#include "compiler/flat/copier.hpp"
#include "compiler/flat/passes/cuda/passes.hpp"
#include "core/execution.hpp"

namespace kernlet::compiler::flat {
namespace {

/// In bytes. Each word of a value takes a register for as long as it is needed.
constexpr std::uint64_t largest_early_value = 64;

class ValueReader final : public Copier {
  public:
    ValueReader(const Code& from, Builder& to, const Program& program)
        : Copier(from, to), program_(program) {}

  private:
    void begin() override {
        std::map<std::uint32_t, std::vector<Value>> loads;
        for (Value value = 1; value < from.nodes.size(); ++value) {
            const Node& node = from[value];
            if (node.op != Op::load || !from.has_fixed_address(node)) {
                continue;
            }
            const Region& region = from.region_of(node);
            if (node.access.offset + std::uint64_t{node.access.bytes} * node.count <=
                    region.capacity &&
                (region.capacity <= largest_early_value || is_pushed(region))) {
                loads[node.access.region].push_back(value);
            }
        }
        for (const auto& [region, values] : loads) {
            read_all_of(from.regions[region], values);
        }
    }

    /// Then it always lies in the launch, where an instruction reads it for nothing.
    bool is_pushed(const Region& region) const {
        return program_.bindings[region.binding].kind == BindingKind::push_constant;
    }

    void read_all_of(const Region& region, const std::vector<Value>& loads) {
        const std::uint64_t slot = region.slot;
        const Term data = is_pushed(region)
                              ? to.constant(Type::u64, 0)
                              : to.from_launch(Type::u64, slot + offsetof(execution::Buffer, data));
        const auto load_from = [&](Region::Kind kind, Term start) {
            Terms all;
            for (const Value value : loads) {
                Node node = from[value];
                node.in = values_of({to.boolean(true), to.uint(0), start});
                node.access.region = to.region(kind);
                std::ranges::copy(to.add_several(std::move(node)), std::back_inserter(all));
            }
            return all;
        };
        Terms given = load_from(Region::Kind::launch, to.uint(slot + sizeof(execution::Buffer)));
        const Terms all = to.choose(
            !is_zero(data), [&] { return load_from(Region::Kind::anywhere, data); },
            [&] { return given; }, false);
        for (auto next = all.begin(); const Value value : loads) {
            const auto first = std::exchange(next, next + from[value].count);
            early_[value] = Terms(first, next);
        }
    }

    Terms translate(Value value) override {
        if (!early_.contains(value)) {
            return Copier::translate(value);
        }
        Terms results = early_[value];
        for (Term& result : results) {
            result = select(read(from[value].in[0]), result, like(result, 0));
        }
        return results;
    }

    const Program& program_;
    std::map<Value, Terms> early_;
};

} // namespace

void read_values_early(Code& code, const Program& program) {
    rewrite_with<ValueReader>(code, program);
}

} // namespace kernlet::compiler::flat
