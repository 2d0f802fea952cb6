#pragma once

#include <kernlet/export.hpp>

#include <stdexcept>
#include <string>

namespace kernlet {

/// The base of every error that kernlet raises.
class KERNLET_API Error : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

/// Bad source, an unknown entry or constant, or a feature that the device lacks.
class KERNLET_API CompileError : public Error {
  public:
    explicit CompileError(const std::string& message, unsigned line = 0)
        : Error(message), line_(line) {}

    /// The line in the user's own file, counted from 1; 0 where no line is at fault.
    unsigned line() const { return line_; }

  private:
    unsigned line_;
};

/// A call that does not fit the shader or a limit.
class KERNLET_API ArgumentError : public Error {
  public:
    using Error::Error;
};

/// A checked kernel indexed outside a buffer. The next wait raises it.
class KERNLET_API KernelError : public Error {
  public:
    using Error::Error;
};

/// An allocation failed even after the caches were emptied.
class KERNLET_API OutOfMemoryError : public Error {
  public:
    using Error::Error;
};

/// No such device, a lost device, or use after fork.
class KERNLET_API DeviceError : public Error {
  public:
    using Error::Error;
};

/// A wait ran out of time. The work goes on.
class KERNLET_API TimeoutError : public Error {
  public:
    using Error::Error;
};

} // namespace kernlet
