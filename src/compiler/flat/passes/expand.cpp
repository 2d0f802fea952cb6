#include "compiler/flat/copier.hpp"
#include "compiler/flat/library/conversions.hpp"
#include "compiler/flat/library/math.hpp"
#include "compiler/flat/library/products.hpp"
#include "compiler/flat/library/texels.hpp"
#include "compiler/flat/passes/passes.hpp"
#include "core/execution.hpp"

namespace kernlet::compiler::flat {
namespace {

/// What writing functions out in place may add to a kernel. The deepest loops get it first.
constexpr std::size_t most_inlined_nodes = 1500;
/// No call is shorter than this.
constexpr std::size_t short_function = 16;
/// About the length of an access to a texture.
constexpr std::size_t texture_access = 80;

class Expander final : public Copier {
  public:
    Expander(const Code& from, Builder& to, Library& library, const Program& program,
             const Environment& environment)
        : Copier(from, to), library_(library), program_(program), environment_(environment) {
        std::size_t room = most_inlined_nodes;
        for (const Value value : deepest_first(from, [](const Node& node) {
                 return is_elementary(node.op) || is_image(node.op);
             })) {
            const std::size_t size =
                is_image(from[value].op) ? texture_access : size_of(from[value]);
            if (size <= std::max(room, short_function)) {
                inlined_.insert(value);
                room -= std::min(room, size);
            }
        }
    }

  private:
    std::size_t size_of(const Node& node) {
        const auto [known, is_new] = sizes_.try_emplace({node.op, from[node.in[0]].type});
        if (is_new) {
            Code trial;
            Builder builder(trial);
            Terms operands;
            for (const Value each : node.in) {
                operands.push_back(
                    builder.add({.op = Op::argument, .type = from[each].type, .which = each}));
            }
            elementary(library_, node.op, operands);
            known->second = trial.blocks[0].nodes.size();
        }
        return known->second;
    }

    Terms translate(Value value) override {
        const Node& node = from[value];
        const Terms x = operands_of(value);
        if (is_elementary(node.op)) {
            const auto body = [&](const Terms& given) {
                return Terms{elementary(library_, node.op, given)};
            };
            return inlined_.contains(value)
                       ? body(x)
                       : library_.call(name_of(node.op), to.boolean(true), x, body);
        }
        if (node.op == Op::matrix_product) {
            return multiply_rows(library_, x);
        }
        if (environment_.target == Target::cuda) {
            if (auto terms = without_tensor_cores(to, node, x, environment_.capability)) {
                return *std::move(terms);
            }
        }
        if (!is_image(node.op)) {
            return copy(value, x);
        }
        const Region& region = from.region_of(node);
        Image image(library_, to, region, program_.bindings[region.binding].texture);
        image.is_inline = inlined_.contains(value);
        if (!has(node.op, Operation::numbered)) {
            return access_texture(image, node.op, x);
        }
        const std::uint64_t slot = from.regions[node.which].slot;
        return sample_texture(
            image, node.op,
            {to.from_launch(Type::u32, slot + offsetof(execution::Sampler, filter)),
             to.from_launch(Type::u32, slot + offsetof(execution::Sampler, address))},
            x);
    }

    Library& library_;
    const Program& program_;
    const Environment& environment_;
    std::map<std::pair<Op, Type>, std::size_t> sizes_;
    std::set<Value> inlined_;
};

} // namespace

std::vector<Value> deepest_first(const Code& code, bool (*is_wanted)(const Node&)) {
    const Loops loops(code);
    std::vector<int> depths(code.blocks.size());
    std::vector<Value> found;
    for (BlockId id = 0; id < code.blocks.size(); ++id) {
        const BlockId around = loops.around(id);
        depths[id] = (around == no_block ? 0 : depths[around]) + int{loops.latch[id] != no_block};
        std::ranges::copy_if(code.blocks[id].nodes, std::back_inserter(found),
                             [&](Value value) { return is_wanted(code[value]); });
    }
    std::ranges::stable_sort(found, std::greater(),
                             [&](Value value) { return depths[code[value].block]; });
    return found;
}

void expand_library(Code& code, Library& library, const Program& program,
                    const Environment& environment) {
    rewrite_with<Expander>(code, library, program, environment);
    with_functions(code, [&](Code& each) {
        rewrite(each, [&](Builder&, const Node& node, const Terms& operands) {
            const auto term = expand_conversion(node, operands, environment);
            return term ? std::optional(Terms{*term}) : std::nullopt;
        });
        simplify(each);
    });
}

} // namespace kernlet::compiler::flat
