#pragma once

#include "bindings.hpp"

#include <cstdint>
#include <vector>

namespace kernlet::python {

/// Other libraries' tensors in one launch: used in place, and ordered against their streams.
class TensorArguments {
  public:
    explicit TensorArguments(const Kernel& kernel) : kernel_(kernel) {}

    /// Whether `object` is a tensor, and `binding` takes buffers.
    static bool takes(nb::handle object, const Binding& binding);
    /// A buffer over the tensor, which lives as long as this object.
    const Buffer* add(nb::handle tensor, const Binding& binding);

    /// Makes the launch wait for the tensors' libraries.
    void before_launch() const;
    /// Makes those libraries wait for the launch.
    void after_launch(const Future& launch) const;

  private:
    const Kernel& kernel_;
    std::vector<nb::object> buffers_;
    std::vector<std::uintptr_t> streams_;
    bool host_waits_ = false;
};

} // namespace kernlet::python
