#include "compiler/spirv/builder.hpp"
#include "compiler/spirv/passes/passes.hpp"
#include "compiler/spirv/tensor_transfer.hpp"

namespace kernlet::compiler::passes {
namespace {

using namespace spirv;

/// Sets flags in the mask at `position`, and adds their scope, which is the last of its operands.
void mark_shared(Module& module, Instruction& each, std::size_t position, std::uint32_t non_private,
                 std::uint32_t passes_on) {
    each.operands.resize(std::max(each.operands.size(), position + 1), literal(0));
    if ((each[position] & non_private) == 0) {
        each.operands[position].word |= non_private | passes_on;
        each.operands.emplace_back(module.constant(spv::ScopeWorkgroup));
    }
}

} // namespace

void share_accesses(Module& module, bool buffers) {
    if (module.memory_model[1] != spv::MemoryModelVulkan) {
        return;
    }
    std::set<Id> read_only;
    const auto is_read_only = [&](Id pointer) {
        return read_only.contains(pointer) ||
               module.decoration(pointer, spv::DecorationNonWritable);
    };
    rewrite(module, [&](Builder& code, Instruction& each) {
        const auto mark_pointer = [&](std::size_t position, std::uint32_t passes_on) {
            const auto storage = module.storage_of(each[0]);
            if (storage == spv::StorageClassWorkgroup ||
                (buffers && storage == spv::StorageClassPhysicalStorageBuffer) ||
                (buffers && storage == spv::StorageClassStorageBuffer && !is_read_only(each[0]))) {
                mark_shared(module, each, position, spv::MemoryAccessNonPrivatePointerMask,
                            passes_on);
            }
        };
        const auto mark_texel = [&](std::size_t position, std::uint32_t passes_on) {
            if (buffers) {
                mark_shared(module, each, position, spv::ImageOperandsNonPrivateTexelMask,
                            passes_on);
            }
        };
        switch (each.op) {
        case spv::OpAccessChain:
        case spv::OpCopyObject:
            if (is_read_only(each[0])) {
                read_only.insert(each.result);
            }
            break;
        case spv::OpLoad: mark_pointer(1, spv::MemoryAccessMakePointerVisibleMask); break;
        case spv::OpStore: mark_pointer(2, spv::MemoryAccessMakePointerAvailableMask); break;
        case spv::OpCooperativeMatrixLoadKHR:
            mark_pointer(3, spv::MemoryAccessMakePointerVisibleMask);
            break;
        case spv::OpCooperativeMatrixStoreKHR:
            mark_pointer(4, spv::MemoryAccessMakePointerAvailableMask);
            break;
        case spv::OpCooperativeMatrixLoadTensorNV:
        case spv::OpCooperativeMatrixStoreTensorNV: {
            // Its own operands follow those for memory.
            const TensorTransfer transfer(each);
            const Operands rest(each.operands.begin() + transfer.own_position, each.operands.end());
            each.operands.resize(transfer.own_position, 0);
            mark_pointer(3, transfer.stores ? spv::MemoryAccessMakePointerAvailableMask
                                            : spv::MemoryAccessMakePointerVisibleMask);
            each.operands.insert(each.operands.end(), rest.begin(), rest.end());
            break;
        }
        case spv::OpImageRead: mark_texel(2, spv::ImageOperandsMakeTexelVisibleMask); break;
        case spv::OpImageWrite: mark_texel(3, spv::ImageOperandsMakeTexelAvailableMask); break;
        default: break;
        }
        code.keep(std::move(each));
    });
}

} // namespace kernlet::compiler::passes
