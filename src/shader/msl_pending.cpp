#include "shader/msl/msl.hpp"

// Lets the library link without the MSL rewriter.
namespace kernlet::shader::msl {

[[gnu::weak]] std::vector<std::string> entries(const Preprocessed&) {
    throw CompileError("this build has no MSL rewriter");
}

[[gnu::weak]] Program translate(const Preprocessed&, const KernelOptions&, const Environment&,
                                const Generated*) {
    throw CompileError("this build has no MSL rewriter");
}

} // namespace kernlet::shader::msl
