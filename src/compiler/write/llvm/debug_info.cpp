#include "compiler/write/llvm/debug_info.hpp"

#include "compiler/write/text.hpp"

namespace kernlet::compiler::write::llvm {

std::string string_of(std::string_view bytes) {
    std::string text = "\"";
    for (const unsigned char c : bytes) {
        if (c < ' ' || c > '~' || c == '"' || c == '\\') {
            append(text, "\\{:02X}", c);
        } else {
            text += char(c);
        }
    }
    return text + '"';
}

std::string Metadata::add(const std::string& node) {
    const bool is_distinct = node.starts_with("distinct");
    const auto [known, is_new] = numbers_.try_emplace(node, count_);
    std::string name = fmt::format("!{}", is_distinct ? count_ : known->second);
    if (is_new || is_distinct) {
        constexpr std::string_view self = "distinct !{!self";
        append(text_, "{} = {}\n", name,
               node.starts_with(self)
                   ? fmt::format("distinct !{{{}{}", name, node.substr(self.size()))
                   : node);
        ++count_;
    }
    return name;
}

DebugInfo::DebugInfo(const flat::Code& code, const Sites& sites, Metadata& metadata)
    : code_(code), sites_(sites), metadata_(metadata),
      unit_(metadata.add(
          fmt::format("distinct !DICompileUnit(language: DW_LANG_C99, file: {}, isOptimized: true, "
                      "emissionKind: FullDebug)",
                      metadata.add(R"(!DIFile(filename: "generated", directory: ""))")))) {}

std::string DebugInfo::enter(const std::string& name) {
    locations_.clear();
    return subprogram_ = function(name, "generated");
}

std::string DebugInfo::function(const std::string& name, const std::string& file) {
    std::string& known = functions_[{name, file}];
    if (known.empty()) {
        known = metadata_.add(fmt::format(
            "distinct !DISubprogram(name: {}, file: {}, type: {}, spFlags: DISPFlagDefinition, "
            "unit: {})",
            string_of(name),
            metadata_.add(fmt::format(R"(!DIFile(filename: {}, directory: ""))", string_of(file))),
            metadata_.add("!DISubroutineType(types: !{null})"), unit_));
    }
    return known;
}

std::string DebugInfo::location(std::uint32_t call, std::uint32_t line) {
    std::string& known = locations_[{call, line}];
    if (!known.empty()) {
        return known;
    }
    const flat::Call& own = code_.calls[call];
    if (call == 0) {
        return known = metadata_.add(fmt::format("!DILocation(line: 1, scope: {})", subprogram_));
    }
    if (own.function.empty()) {
        return known = location(own.caller, line);
    }
    const auto [file, original] = sites_.origin_of(line);
    // glslang appends a function's parameters to its name.
    const std::string scope = function(own.function.substr(0, own.function.find('(')), file);
    return known = metadata_.add(fmt::format("!DILocation(line: {}, scope: {}, inlinedAt: {})",
                                             original, scope, location(own.caller, own.line)));
}

std::string DebugInfo::roots() {
    return fmt::format("!llvm.dbg.cu = !{{{}}}\n!llvm.module.flags = !{{{}}}\n", unit_,
                       metadata_.add(R"(!{i32 2, !"Debug Info Version", i32 3})"));
}

} // namespace kernlet::compiler::write::llvm
