#include "compiler/read/wgsl/wgsl.hpp"

#include "compiler/read/source/source_text.hpp"
#include "compiler/read/wgsl/reflection.hpp"

#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>

// Defined in crate/src/lib.rs.
extern "C" {
struct KernletWgsl;
struct KernletBytes {
    const char* data;
    std::size_t size;
};
KernletWgsl* kernlet_wgsl_open();
void kernlet_wgsl_close(KernletWgsl*);
KernletBytes kernlet_wgsl_parse(KernletWgsl*, KernletBytes source);
KernletBytes kernlet_wgsl_emit(KernletWgsl*, KernletBytes request);
KernletBytes kernlet_wgsl_code(const KernletWgsl*);
}

namespace kernlet::compiler::wgsl {
namespace {

using nlohmann::json;

/// `offset` is a byte of the text, or null.
CompileError error_at(const Preprocessed& source, const json& offset, std::string_view message) {
    if (offset.is_null()) {
        return source.error(0, message);
    }
    return source.error(line_at(source.text, offset), message, column_at(source.text, offset));
}

/// One shader in the crate, which parses it and then writes one entry point.
class Session {
  public:
    explicit Session(const Preprocessed& source) : source_(source) {}

    json parse() { return call(kernlet_wgsl_parse, source_.text); }
    json emit(const json& request) { return call(kernlet_wgsl_emit, request.dump()); }

    std::vector<std::uint32_t> words() const {
        const KernletBytes code = kernlet_wgsl_code(handle_.get());
        std::vector<std::uint32_t> words(code.size / sizeof(std::uint32_t));
        std::memcpy(words.data(), code.data, code.size);
        return words;
    }

  private:
    json call(KernletBytes (*step)(KernletWgsl*, KernletBytes), std::string_view input) {
        const KernletBytes bytes = step(handle_.get(), {input.data(), input.size()});
        json reply = json::parse(std::string_view(bytes.data, bytes.size));
        if (reply.contains("error")) {
            throw error_at(source_, reply["offset"], reply["error"].get<std::string>());
        }
        return reply;
    }

    const Preprocessed& source_;
    std::unique_ptr<KernletWgsl, decltype(&kernlet_wgsl_close)> handle_{kernlet_wgsl_open(),
                                                                        kernlet_wgsl_close};
};

} // namespace

std::vector<std::string> entries(const Preprocessed& source) {
    return entries_in(Session(source).parse());
}

Compiled compile(const Preprocessed& source, const KernelOptions& options,
                 const Environment& environment) {
    const std::string& file = source.files[0].name;
    Session session(source);
    const json declared = session.parse();
    Compiled result{.entry = choose_entry(entries_in(declared), options.entry, file)};
    result.bindings = bindings_in(declared, result.entry, file);

    json request = {{"entry", result.entry},
                    {"device", environment.device},
                    {"features", environment.features},
                    {"for_vulkan", environment.target == Target::spirv}};
    for (const SetConstant& constant : set_constants(constants_in(declared), options, file)) {
        request["constants"][constant.declared.name] = constant.bits;
    }
    const json reply = session.emit(request);
    result.group_size = reply["group_size"];
    result.group_memory = reply["group_memory"];
    try {
        check_group(result.group_size, result.group_memory, environment, file);
    } catch (const CompileError& error) {
        const auto after_file = std::string_view(error.what()).substr(file.size() + 1);
        throw error_at(source, reply["offset"], trimmed(after_file));
    }
    result.words = session.words();
    return result;
}

} // namespace kernlet::compiler::wgsl
