// Kernels lay their matrices out in group memory for Apple's GPUs. On NVIDIA's, many lanes of one
// access would then wait for the same bank. So the pieces of 16 bytes within each row of 128 trade
// places, in the way that suits the kernel's accesses best.

#include <algorithm>
#include <bit>

#include "compiler/read/llvm/importer.hpp"
#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/layout.hpp"

namespace kernlet::compiler::llvm {
namespace {

using namespace spv;

constexpr std::uint32_t row = 128, piece_bits = 0x70;

/// For each bit of a row's number, the bits of the piece that it flips.
struct Swizzle {
    std::array<std::uint32_t, 9> flips{};

    std::uint32_t operator()(std::uint32_t address) const {
        for (std::size_t bit = 0; bit < flips.size(); ++bit) {
            address ^= (address / row >> bit & 1) * flips[bit];
        }
        return address;
    }
};

/// An access's size, and its address in each lane.
using Pattern = std::pair<std::uint32_t, std::array<std::uint32_t, 32>>;

/// The banks serve a row's worth of lanes at a time, and each gives one word in a cycle.
std::uint64_t cycles_of(const std::map<Pattern, std::uint64_t>& patterns, const Swizzle& swizzle) {
    std::uint64_t cycles = 0;
    for (const auto& [pattern, weight] : patterns) {
        const std::uint32_t lanes = std::min(row / pattern.first, 32U);
        for (std::uint32_t first = 0; first < 32; first += lanes) {
            std::vector<std::uint32_t> words;
            std::array<std::uint32_t, 32> waiting{};
            for (const std::uint32_t address : std::span(pattern.second).subspan(first, lanes)) {
                if (const std::uint32_t word = swizzle(address) / 4;
                    std::ranges::count(words, word) == 0) {
                    ++waiting[words.emplace_back(word) % 32];
                }
            }
            cycles += weight * std::ranges::max(waiting);
        }
    }
    return cycles;
}

/// Nothing unless it saves a good part of the cycles, since it costs arithmetic.
std::optional<Swizzle> best_for(const std::map<Pattern, std::uint64_t>& patterns) {
    Swizzle best;
    const std::uint64_t plain = cycles_of(patterns, best);
    std::uint64_t least = plain;
    for (std::size_t step = 0; step < 2 * best.flips.size(); ++step) {
        Swizzle other = best;
        for (std::uint32_t& flip = other.flips[step % best.flips.size()] = 0; flip <= piece_bits;
             flip += 16) {
            if (const std::uint64_t cycles = cycles_of(patterns, other); cycles < least) {
                least = cycles;
                best = other;
            }
        }
    }
    return 4 * least < 3 * plain ? std::optional(best) : std::nullopt;
}

class Banks {
  public:
    Banks(Importer& self, spirv::Function& function)
        : self_(self), draft_(self.draft), module_(self.module), layouts_(module_),
          old_(function.code) {
        std::map<Id, std::map<Pattern, std::uint64_t>> patterns;
        std::vector<Id> loop_ends;
        for (const spirv::Instruction& each : old_) {
            makers_[each.result] = &each;
            if (each.op == OpLoopMerge) {
                loop_ends.push_back(each[0]);
            } else if (!loop_ends.empty() && each.result == loop_ends.back()) {
                loop_ends.pop_back();
            } else if (each.op == OpRawAccessChainNV &&
                       module_.storage_of(each.result) == StorageClassWorkgroup) {
                patterns[each[0]][pattern_of(each)] +=
                    std::uint64_t{1} << std::min<std::size_t>(3 * loop_ends.size(), 12);
            }
        }
        for (const Region& region : self.regions) {
            if (region.size % row == 0 && patterns.contains(region.variable)) {
                swizzles_[region.variable] = best_for(patterns[region.variable]);
            }
        }
    }

    void visit(spirv::Builder& code, spirv::Instruction& each) {
        if (each.op == OpLabel) {
            swizzled_.clear();
        } else if (each.op == OpRawAccessChainNV && swizzles_[each[0]]) {
            move(code, each, *swizzles_[each[0]]);
        }
        code.keep(std::move(each));
    }

  private:
    /// A chain's address as `base * stride + constant`.
    struct Address {
        Id base;
        std::uint32_t stride, constant;
    };

    Address address_of(const spirv::Instruction& chain) {
        Address address{chain[2], std::uint32_t(module_.integer(chain[1])),
                        std::uint32_t(module_.integer(chain[3]))};
        if (const spirv::Instruction* sum = makers_[chain[2]];
            sum && sum->op == OpIAdd && module_.constant_bits((*sum)[1])) {
            address.base = (*sum)[0];
            address.constant += address.stride * module_.integer((*sum)[1]);
        }
        return address;
    }

    std::uint32_t size_of(const spirv::Instruction& chain) {
        return layouts_.of(module_.pointee_of(chain.result)).size;
    }

    /// In a thread of the first subgroup, with 0 for all that does not follow from its index.
    std::uint32_t in_lane(Id value, std::uint32_t lane, int depth = 16) {
        const spirv::Instruction* maker = makers_[value];
        if (!maker || depth == 0 || maker->operands.size() != 2 || maker->op < OpIAdd ||
            maker->op > OpBitwiseAnd) {
            return value == index_ ? lane : module_.constant_bits(value).value_or(0);
        }
        const Id a = draft_.uint(in_lane((*maker)[0], lane, depth - 1)),
                 b = draft_.uint(in_lane((*maker)[1], lane, depth - 1));
        return draft_[draft_.apply(maker->op, a, b)].bits;
    }

    Pattern pattern_of(const spirv::Instruction& chain) {
        const Address address = address_of(chain);
        Pattern pattern{size_of(chain), {}};
        for (std::uint32_t lane = 0; lane < 32; ++lane) {
            pattern.second[lane] = in_lane(address.base, lane) * address.stride;
        }
        return pattern;
    }

    /// Those that may be set.
    std::uint32_t bits_of(Id value, int depth = 16) {
        const spirv::Instruction* maker = makers_[value];
        const auto operand = [&](std::size_t i) { return bits_of((*maker)[i], depth - 1); };
        const auto amount = [&] { return module_.constant_bits((*maker)[1]); };
        switch (maker && depth > 0 ? maker->op : OpNop) {
        case OpBitwiseAnd: return operand(0) & operand(1);
        case OpBitwiseOr:
        case OpBitwiseXor: return operand(0) | operand(1);
        case OpIAdd: return bits_of_sum(operand(0), operand(1));
        case OpIMul: return amount() ? bits_of_product(operand(0), *amount()) : ~0U;
        case OpShiftLeftLogical: return amount() ? operand(0) << *amount() : ~0U;
        case OpShiftRightLogical: return amount() ? operand(0) >> *amount() : ~0U;
        default:
            return value == index_ ? std::bit_ceil(self_.program.group_size.value()[0]) - 1
                                   : module_.constant_bits(value).value_or(
                                         ~0U << std::min(draft_.zeros_of(value), 31U));
        }
    }
    static std::uint32_t bits_of_sum(std::uint32_t a, std::uint32_t b) {
        return a | b | ((a + b) ^ a ^ b);
    }
    static std::uint32_t bits_of_product(std::uint32_t bits, std::uint32_t factor) {
        std::uint32_t all = 0;
        for (; factor != 0; factor &= factor - 1) {
            all = bits_of_sum(all, bits << std::countr_zero(factor));
        }
        return all;
    }

    /// The bits of a constant that no sum can carry into are swizzled apart. So neighbouring
    /// accesses share nearly all their arithmetic.
    void move(spirv::Builder& code, spirv::Instruction& chain, const Swizzle& swizzle) {
        const auto with = [&](Op op, Id a, std::uint32_t b) {
            return code.uint(op, {a, draft_.uint(b)});
        };
        const auto [base, stride, constant] = address_of(chain);
        const std::uint32_t possible = bits_of_product(bits_of(base), stride),
                            size = self_.is_vulkan ? size_of(chain) : 1;
        const std::uint32_t shared = possible & constant, early = constant & (shared | -shared),
                            late = constant - early;
        Id& address = swizzled_[{chain[0], base, stride, early}];
        if (address == 0) {
            const Id plain = address = with(OpIAdd, with(OpIMul, base, stride), early);
            for (std::size_t bit = 0; bit < swizzle.flips.size(); ++bit) {
                if (swizzle.flips[bit] != 0 &&
                    (bits_of_sum(possible, early) / row >> bit & 1) != 0) {
                    const Id is_set =
                        with(OpBitwiseAnd,
                             with(OpShiftRightLogical, plain, std::countr_zero(row) + bit), 1);
                    address = code.uint(OpBitwiseXor,
                                        {address, with(OpIMul, is_set, swizzle.flips[bit])});
                }
            }
        }
        const Id index =
            with(OpShiftRightLogical, with(OpBitwiseXor, address, swizzle(late) & piece_bits),
                 std::countr_zero(size));
        chain.operands = {chain[0], draft_.uint(size), index, draft_.uint(late & ~piece_bits)};
    }

    Importer& self_;
    Draft& draft_;
    spirv::Module& module_;
    spirv::Layouts layouts_;
    const std::vector<spirv::Instruction> old_;
    const Id index_ = read_builtin(self_, BuiltInLocalInvocationIndex);
    std::unordered_map<Id, const spirv::Instruction*> makers_;
    std::map<Id, std::optional<Swizzle>> swizzles_;
    std::map<std::array<std::uint32_t, 4>, Id> swizzled_;
};

} // namespace

void spread_over_banks(Importer& self, spirv::Function& function) {
    Banks banks(self, function);
    spirv::rewrite(self.module, function, [&](spirv::Builder& code, spirv::Instruction& each) {
        banks.visit(code, each);
    });
}

} // namespace kernlet::compiler::llvm
