// The MSL rewriter succeeds or raises CompileError, for any text.

#include "fuzz.hpp"
#include "no_directives.hpp"

#include "compiler/read/msl/msl.hpp"

using namespace kernlet;

void fuzz(std::string_view input) {
    // Language detection refuses these.
    if (input.find('\0') != input.npos) {
        return;
    }
    // The length picks the options, so that every input is plain MSL.
    const std::size_t choice = input.size();
    try {
        const compiler::Preprocessed source = compiler::preprocess(input, Language::msl, {});
        const std::vector<std::string> names = compiler::msl::entries(source);
        if (!names.empty()) {
            const KernelOptions options{.entry = names[choice % names.size()]};
            const compiler::Checks checks{.barrier = choice % 3 == 0};
            require(!compiler::msl::rewrite(source, options, checks).text.empty());
        }
    } catch (const CompileError&) { // NOLINT(bugprone-empty-catch): a right answer
    }
}
