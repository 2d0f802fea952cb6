#include "compiler/read/glsl/blocks.hpp"

#include "core/round_up.hpp"

#include <glslang/MachineIndependent/localintermediate.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace kernlet::compiler::glsl {
namespace {

/// Works out expressions of specialization constants, with glslang's own folding.
class Specializer {
  public:
    Specializer(glslang::TIntermediate& tree, std::map<std::string, Constant> given)
        : tree_(tree), given_(std::move(given)) {}

    /// 0 if it is not known.
    int length(glslang::TIntermTyped* expression) {
        const glslang::TIntermConstantUnion* value = evaluate(expression);
        return value ? converted(*value, glslang::EbtInt).getIConst() : 0;
    }

  private:
    using Node = glslang::TIntermTyped;

    static glslang::TConstUnion converted(const glslang::TIntermConstantUnion& value,
                                          glslang::TBasicType type) {
        const Node* result = value.fold(glslang::EOpConvNumeric, glslang::TType(type));
        return result->getAsConstantUnion()->getConstArray()[0];
    }

    glslang::TIntermConstantUnion* evaluate(TIntermNode* node) {
        const auto [known, fresh] = values_.try_emplace(node);
        if (fresh && node->getAsTyped()) {
            Node* value = fold(*node->getAsTyped());
            known->second = value ? value->getAsConstantUnion() : nullptr;
        }
        return known->second;
    }

    Node* fold(Node& node) {
        if (const glslang::TIntermSymbol* symbol = node.getAsSymbolNode()) {
            return symbol->getConstSubtree() ? evaluate(symbol->getConstSubtree()) : set(*symbol);
        }
        if (glslang::TIntermUnary* unary = node.getAsUnaryNode()) {
            const auto* operand = evaluate(unary->getOperand());
            return operand ? operand->fold(unary->getOp(), node.getType()) : nullptr;
        }
        if (const glslang::TIntermBinary* binary = node.getAsBinaryNode()) {
            return fold_binary(*binary);
        }
        if (const glslang::TIntermSelection* choice = node.getAsSelectionNode()) {
            const auto* condition = evaluate(choice->getCondition());
            return !condition                                  ? nullptr
                   : condition->getConstArray()[0].getBConst() ? evaluate(choice->getTrueBlock())
                                                               : evaluate(choice->getFalseBlock());
        }
        if (glslang::TIntermAggregate* call = node.getAsAggregate()) {
            glslang::TIntermAggregate* arguments = nullptr;
            for (TIntermNode* argument : call->getSequence()) {
                if (!evaluate(argument)) {
                    return nullptr;
                }
                arguments = tree_.growAggregate(arguments, evaluate(argument));
            }
            return tree_.setAggregateOperator(arguments, call->getOp(), node.getType(), {});
        }
        return &node;
    }

    Node* fold_binary(const glslang::TIntermBinary& node) {
        glslang::TIntermConstantUnion* left = evaluate(node.getLeft());
        if (left && node.getOp() == glslang::EOpVectorSwizzle) {
            glslang::TSwizzleSelectors<glslang::TVectorSelector> lanes;
            for (TIntermNode* lane : node.getRight()->getAsAggregate()->getSequence()) {
                lanes.push_back(length(lane->getAsTyped()));
            }
            return tree_.foldSwizzle(left, lanes, {});
        }
        const glslang::TIntermConstantUnion* right = evaluate(node.getRight());
        if (!left || !right) {
            return nullptr;
        }
        const bool picks = node.getOp() == glslang::EOpIndexDirect ||
                           node.getOp() == glslang::EOpIndexDirectStruct;
        return picks ? tree_.foldDereference(left, length(node.getRight()), {})
                     : left->fold(node.getOp(), right);
    }

    /// A declared constant, or the group's size.
    Node* set(const glslang::TIntermSymbol& symbol) {
        const glslang::TConstUnionArray& defaults = symbol.getConstArray();
        if (defaults.empty()) {
            return nullptr;
        }
        glslang::TConstUnionArray values(defaults, 0, defaults.size());
        const glslang::TQualifier& qualifier = symbol.getQualifier();
        const bool is_group_size = qualifier.builtIn == glslang::EbvWorkGroupSize;
        for (int i = 0; i < values.size(); ++i) {
            const auto id =
                is_group_size ? tree_.getLocalSizeSpecId(i) : qualifier.layoutSpecConstantId;
            for (const std::string& key : {fmt::to_string(id), fmt::to_string(symbol.getName())}) {
                if (const auto found = given_.find(key); found != given_.end()) {
                    values[i] = std::visit(
                        [&](const auto& number) { return held(number, symbol.getBasicType()); },
                        found->second);
                }
            }
        }
        return tree_.addConstantUnion(values, symbol.getType(), {});
    }

    /// A value that does not suit its constant is refused once the SPIR-V is read.
    template <class Given>
    glslang::TConstUnion held(const Given& number, glslang::TBasicType type) const {
        long long whole = 0;
        if constexpr (std::is_floating_point_v<Given>) {
            whole = std::llrint(number);
        } else if constexpr (std::is_integral_v<Given>) {
            whole = static_cast<long long>(number);
        }
        return converted(*tree_.addConstantUnion(whole, {}), type);
    }

    glslang::TIntermediate& tree_;
    std::map<std::string, Constant> given_;
    std::map<const TIntermNode*, glslang::TIntermConstantUnion*> values_;
};

/// Sets the lengths by which glslang works out strides and the offsets in structs. That of an array
/// at the end of a block moves nothing.
void set_lengths(glslang::TType& type, bool ends_block, Specializer& defaults, Specializer& given) {
    glslang::TArraySizes* sizes = type.getArraySizes();
    for (int i = int{ends_block}; sizes && i < sizes->getNumDims(); ++i) {
        if (glslang::TIntermTyped* length = sizes->getDimNode(i)) {
            sizes->setDimSize(i, std::max({1, defaults.length(length), given.length(length)}));
        }
    }
    for (std::size_t i = 0; type.isStruct() && i < type.getStruct()->size(); ++i) {
        const bool last =
            type.getBasicType() == glslang::EbtBlock && i + 1 == type.getStruct()->size();
        set_lengths(*(*type.getStruct())[i].type, last, defaults, given);
    }
}

void place_members(const glslang::TType& block) {
    const glslang::TQualifier& outer = block.getQualifier();
    std::uint64_t end = 0;
    for (const glslang::TTypeLoc& member : *block.getStruct()) {
        glslang::TQualifier& own = member.type->getQualifier();
        int size = 0, stride = 0;
        const int alignment = glslang::TIntermediate::getMemberAlignment(
            *member.type, size, stride, outer.layoutPacking,
            (own.hasMatrix() ? own : outer).layoutMatrix == glslang::ElmRowMajor);
        if (!own.hasOffset() || !own.explicitOffset) {
            own.layoutOffset = static_cast<int>(
                round_up(end, std::uint64_t(std::max(alignment, own.layoutAlign))));
        }
        end = std::uint64_t(own.layoutOffset) + size;
    }
}

} // namespace

void make_room_in_blocks(glslang::TIntermediate& tree, const KernelOptions& options) {
    Specializer defaults(tree, {}), given(tree, options.constants);
    for (TIntermNode* node : tree.findLinkerObjects()->getSequence()) {
        glslang::TType& type = node->getAsTyped()->getWritableType();
        // glslang also passes over `align`, unless the block itself names its layout.
        const auto has_align = [](const glslang::TType* part) {
            return part->getQualifier().hasAlign();
        };
        if (type.getBasicType() == glslang::EbtBlock && type.getQualifier().hasPacking() &&
            (type.containsSpecializationSize() || type.contains(has_align))) {
            set_lengths(type, false, defaults, given);
            place_members(type);
        }
    }
}

} // namespace kernlet::compiler::glsl
