#include "core/program.hpp"

#include "core/sites.hpp"

namespace kernlet::compiler {

bool Program::has_checks() const { return sites && sites->checks.any(); }

std::vector<Element> elements_of(std::span<const Binding> declared, const Form& form) {
    std::vector<Element> elements;
    for (std::uint32_t array = 0; array < declared.size(); ++array) {
        const Binding& binding = declared[array];
        const std::uint64_t length =
            binding.count && binding.used ? form.arguments[array].number : 0;
        for (std::uint32_t index = 0; index < length; ++index) {
            elements.push_back({array, index});
            // Each texture keeps its sampler behind it.
            if (binding.texture.combined) {
                elements.push_back({array + 1, index});
            }
        }
        array += binding.texture.combined ? 1 : 0;
    }
    return elements;
}

} // namespace kernlet::compiler
