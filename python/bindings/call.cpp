#include "host_arguments.hpp"
#include "kernel.hpp"
#include "numpy.hpp"
#include "tensor_arguments.hpp"
#include "values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory_resource>

namespace kernlet::python {
namespace {

// The first of PyKernel::keywords.
enum Keyword : std::uint8_t { threads_keyword, groups_keyword, group_size_keyword, first_binding };

template <class T> const T* instance_of(nb::handle object) {
    static const nb::handle type = nb::type<T>();
    return object.type().is(type) && nb::inst_ready(object) ? nb::inst_ptr<T>(object) : nullptr;
}

/// Turns Python's arguments into C++'s, which does all the checking that is not about Python.
class Call {
  public:
    explicit Call(const PyKernel& self)
        : self_(self), kernel_(self.kernel), bindings_(kernel_.bindings()) {}

    nb::object run(std::span<PyObject* const> positional, std::span<PyObject* const> names) {
        // Named arguments go to their positions, so that C++ looks nothing up by name.
        arguments_.reserve(bindings_.size() + names.size());
        arguments_.resize(std::max(bindings_.size(), positional.size()));
        for (std::size_t position = 0; position < std::min(positional.size(), bindings_.size());
             ++position) {
            convert(positional[position], position);
        }
        PyObject* const* value = positional.data() + positional.size();
        for (PyObject* name : names) {
            add_named(name, *value++, positional.size());
        }
        if (tensors_.needs_dispatcher()) {
            return nb::not_implemented();
        }
        const Grid grid = to_grid();
        if (const Binding* copied = host_.first_storage()) {
            tensors_.refuse_capture_with(*copied, "a NumPy array");
        }
        host_.upload(arguments_);
        Future future = tensors_.launch(grid, arguments_);
        host_.copy_back();
        return to_python(std::move(future));
    }

  private:
    void add_named(nb::handle name, nb::handle value, std::size_t positional) {
        const auto& keywords = self_.keywords;
        auto found = std::ranges::find(keywords, name.ptr(), &nb::object::ptr);
        if (found == keywords.end()) {
            found = std::ranges::find_if(keywords,
                                         [&](nb::handle keyword) { return keyword.equal(name); });
        }
        const auto index = static_cast<std::size_t>(found - keywords.begin());
        if (index < first_binding) {
            grid_[index] = value.is_none() ? nb::handle() : value;
        } else if (found != keywords.end() && index - first_binding >= positional) {
            convert(value, index - first_binding);
        } else {
            // Unknown or given twice, which C++ reports.
            arguments_.push_back(arg(nb::borrow<nb::str>(name).c_str(), nullptr));
        }
    }

    /// Says whether it is a buffer, a texture, a sampler, a float or None.
    static bool convert_directly(nb::handle object, Argument& argument) {
        auto& content = argument.content;
        if (const auto* buffer = instance_of<Buffer>(object)) {
            content = buffer;
        } else if (PyFloat_CheckExact(object.ptr())) {
            content.emplace<Value>(PyFloat_AS_DOUBLE(object.ptr()));
        } else if (object.is_none()) {
            content = nullptr;
        } else if (const auto* texture = instance_of<Texture>(object)) {
            content = texture;
        } else if (const auto* sampler = instance_of<Sampler>(object)) {
            content.emplace<Sampler>(*sampler);
        } else {
            return false;
        }
        return true;
    }

    void convert_list(nb::handle object, std::size_t position) {
        // Another thread may change a list while the launch waits.
        const nb::tuple& items = lists_.emplace_back(object);
        auto& list = arguments_[position].content.emplace<Argument::List>(items.size());
        for (std::size_t i = 0; i < list.size(); ++i) {
            if (!convert_directly(items[i], list[i])) {
                list[i].content = to_value(items[i], kernel_, bindings_[position]);
            }
        }
    }

    void convert(nb::handle object, std::size_t position) {
        auto& content = arguments_[position].content;
        if (convert_directly(object, arguments_[position])) {
            return;
        }
        if (bindings_[position].count &&
            (PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()))) {
            convert_list(object, position);
        } else if (!PyTorch::for_tensor(object) &&
                   (is_array(object) ||
                    (is_numpy_record(object) && !bindings_[position].writable))) {
            host_.add(object, bindings_[position], arguments_[position]);
        } else if (TensorArguments::takes(object, bindings_[position])) {
            tensors_.add(object, bindings_[position], arguments_[position]);
        } else {
            content = to_value(object, kernel_, bindings_[position]);
        }
    }

    Grid::Counts to_counts(nb::handle object, std::string_view name) const {
        if (is_array(object)) {
            return to_counts(object.attr("tolist")(), name);
        }
        Grid::Counts counts{1, 1, 1};
        const bool sequence = PyTuple_Check(object.ptr()) || PyList_Check(object.ptr());
        if (!sequence && PyIndex_Check(object.ptr())) {
            counts[0] = to_integer(object, name);
            return counts;
        }
        const std::size_t size = sequence ? nb::len(object) : 0;
        bool valid = size >= 1 && size <= 3;
        for (std::size_t axis = 0; valid && axis < size; ++axis) {
            const nb::object count = object[axis];
            valid = PyIndex_Check(count.ptr());
            counts[axis] = valid ? to_integer(count, name) : 0;
        }
        if (!valid) {
            throw ArgumentError(
                fmt::format("{}: {} must be an int or a tuple of up to three, but it is {}.",
                            kernel_.label(), name, nb::repr(object).c_str()));
        }
        return counts;
    }

    Grid to_grid() const {
        const auto [thread_counts, group_counts, group_size] = grid_;
        if (thread_counts.is_valid() == group_counts.is_valid()) {
            throw ArgumentError(
                fmt::format("{}: give exactly one of threads= and groups=.", kernel_.label()));
        }
        Grid grid;
        grid.counts_groups = group_counts.is_valid();
        grid.indirect = grid.counts_groups ? instance_of<Buffer>(group_counts) : nullptr;
        if (!grid.indirect) {
            grid.counts = grid.counts_groups ? to_counts(group_counts, "groups")
                                             : to_counts(thread_counts, "threads");
        }
        if (group_size) {
            grid.group_shape = to_counts(group_size, "group_size");
        }
        return grid;
    }

    const PyKernel& self_;
    const Kernel& kernel_;
    std::span<const Binding> bindings_;
    std::array<nb::handle, first_binding> grid_;
    alignas(Argument) std::array<std::byte, 6144> space_;
    std::pmr::monotonic_buffer_resource arena_{space_.data(), space_.size()};
    std::pmr::vector<Argument> arguments_{&arena_};
    std::vector<nb::tuple> lists_;
    HostArguments host_{kernel_};
    TensorArguments tensors_{self_, arena_};
};

} // namespace

PyObject* call_kernel(PyObject* self, PyObject* const* arguments, std::size_t count,
                      PyObject* keywords) noexcept {
    try {
        std::span<PyObject* const> names;
        if (keywords) {
            names = {PySequence_Fast_ITEMS(keywords),
                     static_cast<std::size_t>(PyTuple_GET_SIZE(keywords))};
        }
        const auto positional = static_cast<std::size_t>(PyVectorcall_NARGS(count));
        return Call(*nb::inst_ptr<PyKernel>(self))
            .run({arguments, positional}, names)
            .release()
            .ptr();
    } catch (...) {
        return raise_current();
    }
}

} // namespace kernlet::python
