#include "bindings.hpp"

#include <kernlet/wait_hooks.hpp>

#include <utility>

namespace kernlet::python {
namespace {

// Set while this thread has given up the GIL for kernlet.
thread_local PyThreadState* paused = nullptr;

/// Holds the GIL for a scope, in the middle of a pause.
class Resumed {
  public:
    Resumed() {
        if (was_paused_) {
            take_gil();
        }
    }
    ~Resumed() {
        if (was_paused_) {
            release_gil();
        }
    }
    Resumed(const Resumed&) = delete;
    Resumed& operator=(const Resumed&) = delete;

  private:
    bool was_paused_ = paused != nullptr;
};

void check_signals() {
    if (paused) {
        const Resumed resumed;
        if (PyErr_CheckSignals() != 0) {
            throw nb::python_error();
        }
    }
}

} // namespace

bool release_gil() {
    if (paused || !Py_IsInitialized() || !PyGILState_Check()) {
        return false;
    }
    paused = PyEval_SaveThread();
    return true;
}

void take_gil() {
    or_park([] { PyEval_RestoreThread(std::exchange(paused, nullptr)); });
}

void install_wait_hooks() { set_wait_hooks({release_gil, take_gil, check_signals}); }

std::shared_ptr<void> keep_alive(nb::handle object) {
    return {object.inc_ref().ptr(), [](PyObject* kept) {
                if (Py_IsInitialized()) {
                    const Resumed resumed;
                    const nb::gil_scoped_acquire gil;
                    Py_DECREF(kept);
                }
            }};
}

std::function<void()> callable_without_gil(nb::handle function) {
    return [function, kept = keep_alive(function)] {
        const Resumed resumed;
        const nb::gil_scoped_acquire gil;
        Helper{nb::borrow(function)}();
    };
}

} // namespace kernlet::python
