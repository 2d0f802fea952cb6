#include "runtime/kernel/accesses.hpp"

#include "runtime/device/device_state.hpp"
#include "runtime/memory/strided_overlap.hpp"

#include <fmt/ranges.h>

namespace kernlet::runtime {
namespace {

/// A copy goes back whole, and so over what was written between its elements.
void require_no_copies(const KernelState& kernel, const Access& a, const Access& b) {
    if (a.written && b.written && (a.staged || a.mirrored || b.staged || b.mirrored)) {
        kernel.fail("the elements of '{}' and '{}' lie between each other, and the shader may "
                    "write both, but {} cannot bind them where they are.\nPass separate "
                    "arrays.",
                    kernel.bindings[a.position].name, kernel.bindings[b.position].name,
                    kernel.device->id);
    }
}

} // namespace

void check_strides(const KernelState& kernel, std::size_t position, const Strided& array) {
    const Binding& binding = kernel.bindings[position];
    if (!binding.strides_position) {
        kernel.fail_at(position,
                       "the argument is not C-contiguous.\nCall tensor.contiguous() in PyTorch "
                       "or ascontiguousarray(tensor) in CuPy and NumPy, or have the shader "
                       "read a binding '{}_strides'.",
                       binding.name);
    }
    if (binding.writable && may_overlap_itself(array)) {
        kernel.fail_at(position,
                       "the argument overlaps itself, with the shape {} and the strides ({}), "
                       "and the shader may write it.\nPass a copy that is not broadcast.",
                       array.shape().str(), fmt::join(array.strides(), ", "));
    }
}

void check_overlaps(const KernelState& kernel, std::span<const Access> accesses) {
    for (auto a = accesses.begin(); a != accesses.end(); ++a) {
        for (auto b = a + 1; b != accesses.end(); ++b) {
            if (!(a->written || b->written) || !a->place.overlaps(b->place)) {
                continue;
            }
            if (a->strided && b->strided &&
                !may_overlap(*a->strided, *b->strided,
                             b->place.begin + b->strided->memory().nbytes() - 1 - a->place.begin)) {
                require_no_copies(kernel, *a, *b);
                continue;
            }
            const compiler::Binding &first = kernel.declared[a->position],
                                    &second = kernel.declared[b->position];
            const bool are_images =
                first.kind == compiler::BindingKind::texture && !first.texture.is_buffer;
            // A shader picks some of a list, and often has one of those once more as `coherent`.
            if (are_images && first.texture.storage && second.texture.storage &&
                (first.count || second.count)) {
                continue;
            }
            const auto names = [&] {
                return fmt::format("'{}' and '{}' overlap, and the shader may write '{}'",
                                   kernel.bindings[a->position].name,
                                   kernel.bindings[b->position].name,
                                   kernel.bindings[(a->written ? a : b)->position].name);
            };
            if (!kernel.is_msl()) {
                kernel.fail("{}.\nPass separate {}.", names(),
                            are_images ? "textures, or another level() or layer()"
                                       : "buffers, or disjoint slices");
            }
            if (a->staged || b->staged) {
                kernel.fail("{}, but one is not aligned for its type.\nStart it at a multiple "
                            "of its element's size.",
                            names());
            }
        }
    }
}

} // namespace kernlet::runtime
