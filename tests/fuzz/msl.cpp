// The MSL rewriter succeeds or raises CompileError, for any text.

#include "fuzz.hpp"
#include "no_directives.hpp"

#include "compiler/msl/msl.hpp"

using namespace kernlet;

void fuzz(std::string_view input) {
    // Language detection refuses these.
    if (input.find('\0') != input.npos) {
        return;
    }
    // The length picks the options, so that every input is plain MSL.
    const std::size_t choice = input.size();
    const shader::Environment environment{.target = choice % 4 == 0 ? shader::Target::cuda
                                                                    : shader::Target::cpu};
    try {
        const shader::Preprocessed source = shader::preprocess(input, Language::msl, {});
        const std::vector<std::string> names = shader::msl::entries(source);
        if (!names.empty()) {
            const KernelOptions options{.entry = names[choice % names.size()],
                                        .checked = choice % 3 == 0};
            require(!shader::msl::translate(source, options, environment).code.empty());
        }
    } catch (const CompileError&) { // NOLINT(bugprone-empty-catch): a right answer
    }
}
