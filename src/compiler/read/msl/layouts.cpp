#include "compiler/read/msl/layouts.hpp"

#include "metal_library/metal/layout_codes.h"

#include <fmt/format.h>

namespace kernlet::compiler::msl {
namespace {

using Kind = Declaration::Kind;
namespace codes = layout_codes;

/// A struct's fields, or nothing if they do not tell its whole layout.
std::vector<std::string> fields_of(const Tokens& tokens, const Record& record) {
    if (record.has_base || tokens[record.keyword].is("union")) {
        return {};
    }
    std::vector<std::string> fields;
    for (const Declaration& member : record.members) {
        const bool nested = member.kind == Kind::record || member.kind == Kind::enumeration;
        if (member.kind == Kind::record && member.name == none && member.declarators.empty()) {
            return {};
        }
        if ((member.kind != Kind::variable && !nested) ||
            tokens.find(member.specifiers(), {"static", "typedef"}) != none) {
            continue;
        }
        for (const auto& field : member.declarators) {
            if (field.name == none || is_bit_field(tokens, field)) {
                return {};
            }
            fields.emplace_back(tokens[field.name].text);
        }
    }
    return fields;
}

class TableReader {
  public:
    TableReader(const std::vector<RecordNames>& records, std::span<const std::uint64_t> table)
        : records_(records), rest_(table) {}

    void read(Binding& binding) {
        if (binding.kind == BindingKind::texture) {
            binding.texture.dimension = static_cast<TextureDimension>(take());
            binding.texture.sample = static_cast<TextureType::Sample>(take());
            binding.writable = binding.texture.storage = take() != 0;
        } else if (binding.kind == BindingKind::threadgroup) {
            binding.writable = true;
        } else if (binding.kind != BindingKind::sampler) {
            read_buffer(binding);
        }
    }

  private:
    std::uint64_t take() {
        if (rest_.empty()) {
            throw CompileError("the compiled kernel's table of layouts is cut short");
        }
        const std::uint64_t value = rest_.front();
        rest_ = rest_.subspan(1);
        return value;
    }

    void read_buffer(Binding& binding) {
        binding.writable = take() != 0;
        const bool pointer = take() != 0;
        binding.untyped = take() != 0;
        binding.type = read_type();
        if (pointer) {
            binding.type = std::make_shared<Type>(Type{
                .kind = Type::Kind::array,
                .name = fmt::format("{}{}*",
                                    binding.kind == BindingKind::uniform ? "constant " : "device ",
                                    binding.type->name),
                .element = binding.type,
                .stride = binding.type->size});
        }
    }

    std::shared_ptr<const Type> read_type() {
        static constexpr std::pair<Scalar, const char*> scalars[] = {
            {Scalar::boolean, "bool"},  {Scalar::int8, "char"},       {Scalar::int16, "short"},
            {Scalar::int32, "int"},     {Scalar::int64, "long"},      {Scalar::uint8, "uchar"},
            {Scalar::uint16, "ushort"}, {Scalar::uint32, "uint"},     {Scalar::uint64, "ulong"},
            {Scalar::float16, "half"},  {Scalar::bfloat16, "bfloat"}, {Scalar::float32, "float"}};
        const std::uint64_t code = take();
        Type type{.size = take()};
        if (code < std::size(scalars)) {
            std::tie(type.scalar, type.name) = scalars[code];
        } else if (code == codes::record) {
            read_record(type);
        } else {
            read_array(type, code);
        }
        return std::make_shared<Type>(std::move(type));
    }

    void read_array(Type& type, std::uint64_t code) {
        type.kind = Type::Kind::array;
        type.length = take();
        type.element = read_type();
        type.stride = type.element->size;
        type.vector_or_matrix = code != codes::array;
        const Type& element = *type.element;
        if (code == codes::array) {
            type.name = fmt::format("array<{}, {}>", element.name, type.length);
        } else if (code == codes::matrix && element.element) {
            type.name = fmt::format("{}{}x{}", element.element->name, type.length, element.length);
        } else {
            type.name = fmt::format("{}{}{}", code == codes::packed_vector ? "packed_" : "",
                                    element.name, type.length);
        }
    }

    void read_record(Type& type) {
        type.kind = Type::Kind::structure;
        const std::uint64_t position = take();
        if (position >= records_.size()) {
            type.name = "struct";
            return;
        }
        type.name = records_[position].name;
        for (const std::string& field : records_[position].fields) {
            const std::uint64_t offset = take();
            type.members.push_back({field, offset, read_type()});
        }
    }

    const std::vector<RecordNames>& records_;
    std::span<const std::uint64_t> rest_;
};

} // namespace

std::vector<RecordNames> describe_records(Rewrite& rewrite) {
    Tokens& tokens = rewrite.tokens;
    // A struct inside a function can have no template, and is in no buffer.
    std::vector<bool> local(tokens.size());
    rewrite.for_each_declaration([&](const Declaration& function) {
        if (function.kind == Kind::function && function.body != none && !local[function.body]) {
            std::fill(local.begin() + function.body, local.begin() + function.range.end, true);
        }
    });
    std::vector<RecordNames> described;
    for (const Record& record : rewrite.records) {
        if (record.anonymous || local[record.body]) {
            continue;
        }
        const std::size_t close = tokens[record.body].partner;
        const Token& name = tokens[record.name == none ? close + 1 : record.name];
        RecordNames names{std::string(name.text), fields_of(tokens, record)};
        std::string method = fmt::format("public: template <class __S> static constexpr void "
                                         "__describe(__kl::writer& __out) {{ __out.put({});",
                                         described.size());
        for (const std::string& field : names.fields) {
            method += fmt::format("KERNLET_FIELD({})", field);
        }
        tokens.insert_before(close, method + "}");
        described.push_back(std::move(names));
    }
    return described;
}

void read_layouts(const std::vector<RecordNames>& records, std::vector<Binding>& bindings,
                  std::span<const std::uint64_t> table) {
    TableReader reader(records, table);
    for (Binding& binding : bindings) {
        reader.read(binding);
    }
}

} // namespace kernlet::compiler::msl
