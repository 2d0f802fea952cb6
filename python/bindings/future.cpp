#include "numpy.hpp"
#include "platform/event.hpp"

#include <cerrno>
#include <mutex>
#include <utility>

namespace kernlet::python {
namespace {

struct PyFuture {
    Future future;
    /// For `Buffer.read`: the copy, until it has become `value`.
    std::optional<Buffer> copy{};
    nb::object value = nb::none();
};

nb::handle future_type;

/// Carries the tokens of finished futures from a completion thread, which never takes the GIL, to
/// an event loop that reads its file descriptor, or to a thread that waits.
class Mailbox {
  public:
    std::intptr_t descriptor() const { return event_.handle(); }

    void wait() const {
        const bool is_released = release_gil();
        event_.wait();
        if (is_released) {
            take_gil();
        }
    }

    void post(std::int64_t token) {
        const std::lock_guard lock(mutex_);
        tokens_.push_back(token);
        if (tokens_.size() == 1) {
            event_.set();
        }
    }

    std::vector<std::int64_t> take() {
        const std::lock_guard lock(mutex_);
        event_.clear();
        return std::exchange(tokens_, {});
    }

  private:
    const platform::Event event_;
    std::mutex mutex_;
    std::vector<std::int64_t> tokens_;
};

struct PyMailbox {
    std::shared_ptr<Mailbox> shared = std::make_shared<Mailbox>();
};

nb::object wait(PyFuture& self, std::optional<double> timeout) {
    self.future.wait(timeout ? std::optional(Future::Seconds(*timeout)) : std::nullopt);
    // A local handle, since another thread may get here while this one copies.
    if (const std::optional<Buffer> copy = self.copy) {
        nb::object array = to_numpy(*copy);
        if (self.copy) {
            self.value = std::move(array);
            self.copy.reset();
        }
    }
    return self.value;
}

} // namespace

nb::object to_python(Future&& future) {
    // By hand, since every launch makes one and nb::cast would look the type up.
    nb::object object = nb::inst_alloc(future_type);
    new (nb::inst_ptr<PyFuture>(object)) PyFuture{std::move(future)};
    nb::inst_mark_ready(object);
    return object;
}

nb::object to_python(const Readback& readback) {
    return nb::cast(PyFuture{readback, readback.buffer()});
}

void bind_future(nb::module_& module) {
    future_type =
        nb::class_<PyFuture>(module, "Future", nb::pooled(), nb::is_final(), nb::is_generic(),
                             "A point in a device's queue. Dropping it neither waits nor cancels.")
            .def("wait", wait, "timeout"_a = nb::none(),
                 "Return the value once the work is done, or raise what went wrong.\n\n"
                 "After `timeout` seconds it raises TimeoutError, and the work goes on.")
            .def(
                "done", [](const PyFuture& self) { return self.future.done(); },
                "Whether `wait` would end at once.")
            .def(
                "add_done_callback",
                [](nb::handle self, const nb::callable& function) {
                    helper("_waiting", "call_when_done")(self, function);
                },
                "fn"_a,
                "Call `fn(future)` once done: now if it is already, else on a background thread.")
            .def("__await__",
                 [](nb::handle self) { return helper("_waiting", "wait_async")(self); });

    nb::class_<PyMailbox>(module, "Mailbox")
        .def(nb::init())
        .def_ro_static("has_descriptor", &platform::Event::has_descriptor)
        .def("fileno", [](const PyMailbox& self) { return self.shared->descriptor(); })
        .def("wait", [](const PyMailbox& self) { self.shared->wait(); })
        .def("watch",
             [](const PyMailbox& self, const PyFuture& future, std::int64_t token) {
                 future.future.add_done_callback(
                     [mailbox = self.shared, token] { mailbox->post(token); });
             })
        .def("take", [](const PyMailbox& self) {
            nb::list tokens;
            for (const std::int64_t token : self.shared->take()) {
                tokens.append(token);
            }
            return tokens;
        });
}

} // namespace kernlet::python
