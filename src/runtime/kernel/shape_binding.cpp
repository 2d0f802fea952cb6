#include "runtime/kernel/shape_binding.hpp"

#include "core/numbers.hpp"
#include "runtime/kernel/kernel_state.hpp"
#include "runtime/kernel/layout.hpp"
#include "runtime/memory/transfer.hpp"

#include <algorithm>
#include <cstring>

namespace kernlet::runtime {
namespace {

using compiler::Type;

constexpr std::size_t most_places = 1024;
constexpr std::size_t kept_values = 32;

/// Lists the places of its scalars, and says whether they are integers of one kind.
bool find_integers(const Type& type, std::uint64_t offset, Scalar& scalar,
                   std::vector<std::uint64_t>& offsets) {
    switch (type.kind) {
    case Type::Kind::scalar:
        offsets.push_back(offset);
        return (std::exchange(scalar, type.scalar) == type.scalar || offsets.size() == 1) &&
               scalar >= Scalar::int8 && scalar <= Scalar::uint64 && offsets.size() <= most_places;
    case Type::Kind::array:
        for (std::uint64_t i = 0; i < std::max<std::uint64_t>(type.length, 1); ++i) {
            if (!find_integers(*type.element, offset + i * type.stride, scalar, offsets)) {
                return false;
            }
        }
        return true;
    default:
        return !type.members.empty() &&
               std::ranges::all_of(type.members, [&](const compiler::Member& member) {
                   return find_integers(*member.type, offset + member.offset, scalar, offsets);
               });
    }
}

/// That of a number, or of nested sequences.
std::optional<Shape> shape_of(const Value& value) {
    Shape shape;
    const Value* item = &value;
    while (const auto* list = std::get_if<Value::List>(&item->content)) {
        shape.append(std::ssize(*list));
        if (list->empty()) {
            break;
        }
        item = &list->front();
    }
    return std::holds_alternative<Value::Bytes>(item->content) ? std::nullopt
                                                               : std::optional(shape);
}

std::optional<Shape> shape_of(const Argument& argument) {
    if (argument.strided) {
        return argument.strided->shape();
    }
    if (const auto* buffer = std::get_if<const Buffer*>(&argument.content)) {
        return (*buffer)->shape();
    }
    const auto* value = std::get_if<Value>(&argument.content);
    return value ? shape_of(*value) : std::nullopt;
}

} // namespace

std::unique_ptr<ShapeBinding> ShapeBinding::at(std::span<const Binding> bindings,
                                               std::size_t position) {
    // In the order of Fact.
    constexpr std::array<std::string_view, 3> suffixes{"_shape", "_strides", "_ndim"};
    const Binding& binding = bindings[position];
    const std::size_t cut = std::min(binding.name.rfind('_'), binding.name.size());
    const auto* suffix = std::ranges::find(suffixes, binding.name.substr(cut));
    const auto subject = std::ranges::find(bindings, binding.name.substr(0, cut), &Binding::name);
    if (suffix == suffixes.end() || subject == bindings.end() ||
        (subject->kind != "storage" && subject->kind != "uniform") || !binding.layout ||
        binding.writable || !binding.used || binding.count || subject->count ||
        binding.layout->has_header()) {
        return nullptr;
    }
    auto made = std::make_unique<ShapeBinding>(Fact(suffix - suffixes.begin()), position,
                                               subject - bindings.begin());
    return find_integers(binding.layout->type(), 0, made->scalar_, made->offsets_) ? std::move(made)
                                                                                   : nullptr;
}

std::span<const std::byte> ShapeBinding::fill(const KernelState& kernel, const Argument& argument,
                                              std::pmr::memory_resource& arena) const {
    const std::string& name = kernel.bindings[subject].name;
    const std::optional<Shape> shape = shape_of(argument);
    if (!shape) {
        kernel.fail_at(position_,
                       "there is no array for '{}' to fill it from.\nPass one of the two.", name);
    }
    const std::size_t count = fact == Fact::ndim ? 1 : shape->rank();
    Strides numbers{std::int64_t(shape->rank())};
    if (fact == Fact::shape) {
        std::ranges::copy(*shape, numbers.begin());
    } else if (fact == Fact::strides && argument.strided) {
        std::ranges::copy(argument.strided->strides(), numbers.begin());
    } else if (fact == Fact::strides) {
        numbers = row_major_strides(*shape);
    }

    const Layout& layout = *kernel.bindings[position_].layout;
    const std::size_t each = offsets_.size();
    const std::size_t elements =
        layout.tail() ? std::max<std::size_t>((count + each - 1) / each, 1) : 1;
    if (count > elements * each) {
        kernel.fail_at(position_,
                       "the argument for '{}' has {} dimensions.\nReshape it to at most {}, or "
                       "declare more places.",
                       name, count, each);
    }
    const std::uint64_t size = layout.size_with(elements);
    auto* const bytes = static_cast<std::byte*>(std::memset(arena.allocate(size), 0, size));
    for (std::size_t i = 0; i < elements * each; ++i) {
        const std::int64_t number = i < count ? numbers[i] : fact == Fact::shape;
        const std::uint64_t element = layout.tail() ? i / each * layout.tail()->stride : 0;
        if (!store_number(scalar_, number, bytes + element + offsets_[i % each])) {
            kernel.fail_at(position_,
                           "the argument for '{}' needs the number {} there.\nDeclare wider "
                           "integers, or launch on slices of it.",
                           name, number);
        }
    }
    return {bytes, size};
}

std::shared_ptr<Storage> ShapeBinding::on_device(const KernelState& kernel,
                                                 std::span<const std::byte> value) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find_if(
        kept_, [&](const Kept& kept) { return std::ranges::equal(kept.value, value); });
    if (found != kept_.end()) {
        return found->storage;
    }
    lock.unlock();
    std::shared_ptr<Storage> storage = uploaded(kernel.device, value);
    storage->read_only = true;
    lock.lock();
    kept_.insert(kept_.begin(), {{value.begin(), value.end()}, storage});
    kept_.resize(std::min(kept_.size(), kept_values));
    return storage;
}

} // namespace kernlet::runtime
