#include "compiler/read/glsl/sizes.hpp"

#include <glslang/MachineIndependent/localintermediate.h>

#include <fmt/format.h>

#include <map>
#include <new>
#include <optional>

namespace kernlet::compiler::glsl {
namespace {

thread_local std::optional<std::size_t> bytes_left;

class SizeCheck : public glslang::TIntermTraverser {
  public:
    explicit SizeCheck(const Preprocessed& source) : source_(source) {}

    void visitConstantUnion(glslang::TIntermConstantUnion* node) override { count_constant(*node); }

    void visitSymbol(glslang::TIntermSymbol* node) override {
        if (!node->getConstArray().empty()) {
            count_constant(*node);
        } else if (node->getBasicType() == glslang::EbtBlock) {
            require(size_of(node->getType()).numbers <= block_numbers, *node, block_numbers,
                    " numbers in a block. Leave the length of its last array out.");
        }
    }

    bool visitBinary(glslang::TVisit, glslang::TIntermBinary* node) override {
        const auto op = node->getOp();
        if (op == glslang::EOpAssign || op == glslang::EOpEqual || op == glslang::EOpNotEqual) {
            count_copy(node->getLeft(), *node);
        }
        return true;
    }

    bool visitAggregate(glslang::TVisit, glslang::TIntermAggregate* node) override {
        if (node->isConstructor()) {
            require_length(node->getSequence().size(), *node);
        }
        if (node->isConstructor() || node->getOp() == glslang::EOpFunctionCall) {
            for (TIntermNode* argument : node->getSequence()) {
                count_copy(argument, *node);
            }
        }
        return true;
    }

    bool visitSelection(glslang::TVisit, glslang::TIntermSelection* node) override {
        count_copy(node, *node);
        return true;
    }

    bool visitBranch(glslang::TVisit, glslang::TIntermBranch* node) override {
        count_copy(node->getExpression(), *node);
        return true;
    }

  private:
    /// Floating point, since nested arrays can overflow any integer.
    struct Size {
        double elements = 1;
        double numbers = 0;
        std::size_t longest_array = 0;
    };

    Size size_of(const glslang::TType& type) {
        Size size{.numbers = type.isMatrix() ? 1.0 * type.getMatrixCols() * type.getMatrixRows()
                                             : type.getVectorSize()};
        if (type.isStruct()) {
            const auto [known, fresh] = structs_.try_emplace(type.getStruct());
            for (std::size_t i = 0; fresh && i < type.getStruct()->size(); ++i) {
                const Size member = size_of(*(*type.getStruct())[i].type);
                known->second = {known->second.elements + member.elements,
                                 known->second.numbers + member.numbers,
                                 std::max(known->second.longest_array, member.longest_array)};
            }
            size = known->second;
        }
        for (int i = 0; type.isArray() && i < type.getArraySizes()->getNumDims(); ++i) {
            const int length = std::max(type.getArraySizes()->getDimSize(i), 1);
            size = {size.elements * length, size.numbers * length,
                    std::max<std::size_t>(size.longest_array, length)};
        }
        return size;
    }

    void require(bool holds, const TIntermNode& node, std::size_t limit, const char* what) const {
        if (!holds) {
            throw source_.error(node.getLoc().line,
                                fmt::format("this is past the limit of {}{}", limit, what),
                                node.getLoc().column);
        }
    }

    void require_length(std::size_t length, const TIntermNode& node) const {
        require(length <= constructor_length, node, constructor_length,
                " elements in one constructor. Pass the values in a buffer.");
    }

    void count_constant(const glslang::TIntermTyped& node) {
        const Size size = size_of(node.getType());
        require_length(size.longest_array, node);
        constants_ += size.elements - 1;
        require(constants_ <= constant_elements, node, constant_elements,
                " elements of constants. Pass the values in a buffer.");
    }

    void count_copy(const TIntermNode* value, const TIntermNode& place) {
        if (value && value->getAsTyped()) {
            copies_ += size_of(value->getAsTyped()->getType()).elements - 1;
            require(copies_ <= copied_elements, place, copied_elements,
                    " elements of arrays that are copied or compared whole. Use a loop.");
        }
    }

    const Preprocessed& source_;
    std::map<const glslang::TTypeList*, Size> structs_;
    double constants_ = 0;
    double copies_ = 0;
};

} // namespace

MemoryLimit::MemoryLimit() { bytes_left = tree_memory; }
MemoryLimit::~MemoryLimit() { bytes_left.reset(); }

void check_sizes(const glslang::TIntermediate& tree, const Preprocessed& source) {
    SizeCheck check(source);
    tree.getTreeRoot()->traverse(&check);
}

// glslang calls this before each allocation (see cmake/ShaderTools/CMakeLists.txt).
void count_allocation(std::size_t size) {
    if (bytes_left && size > *bytes_left) {
        // Destructors may allocate on the way out.
        bytes_left.reset();
        throw std::bad_alloc();
    }
    if (bytes_left) {
        *bytes_left -= size;
    }
}

} // namespace kernlet::compiler::glsl
