#include "compiler/emit/library.hpp"

#include "compiler/read/msl/library.hpp"
#include "metal_library/paste.hpp"

namespace kernlet::compiler::emit {

std::string library_for(const Speller& speller, const Facts& facts, bool has_interior) {
    const auto calls = [&](std::string_view patterns) {
        return std::ranges::any_of(
            speller.functions, [&](std::string_view name) { return msl::matches(name, patterns); });
    };
    const bool cuda = speller.target == Target::cuda;
    // Textures are the Metal library's, which brings the first headers with it.
    std::string text = facts.images ? msl::library_before({"texture2d"}, speller.target) + "}\n"
                                    : paste("contract.h") + (cuda ? paste("cuda/execution.h") : "");
    const std::pair<std::string_view, bool> parts[] = {
        {"flat/scalars.h", true},
        {"cuda/grid.h", cuda},
        {"flat/cuda.h", cuda},
        {"flat/cuda_functions.h", cuda && (!speller.functions.empty() || facts.subgroups)},
        {"flat/vectors.h", !cuda},
        {"flat/cpu.h", !cuda},
        {"flat/interior.h", has_interior},
        {"flat/rounds.h", !cuda && facts.loops},
        {"flat/masked.h", speller.lanes.count > 1},
        {"flat/lanes.h", speller.lanes.count > 1},
        {"flat/cpu_functions.h", !cuda && (!speller.functions.empty() || facts.subgroups)},
        {"flat/cpu_math.h",
         !cuda && calls("sin* cos* tan* asin* acos* atan* exp* log* pow remainder")},
        {"flat/cpu_atomics.h", !cuda && calls("atomic_*")},
        {"flat/cpu_subgroups.h", !cuda && facts.subgroups},
        {cuda ? "flat/cuda_matrices.h" : "flat/cpu_matrices.h", calls("matrix_*")},
        {"flat/images.h", facts.images},
    };
    for (const auto& [file, needed] : parts) {
        text += needed ? paste(file) : "";
    }
    return text;
}

} // namespace kernlet::compiler::emit
