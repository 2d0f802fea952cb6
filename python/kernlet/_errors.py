"""The exceptions, which the C++ library raises by name."""

from __future__ import annotations


class Error(Exception):
    """The base of every error that kernlet raises."""

    __module__ = "kernlet"

    def __init_subclass__(cls) -> None:
        # Tracebacks and pickles then use the public name.
        if cls.__module__ == __name__:
            cls.__module__ = "kernlet"


class CompileError(Error):
    """Bad source, an unknown entry or constant, or a feature that the device lacks."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line
        """The line in the user's own file, or None where no line is at fault."""


class ArgumentError(Error, ValueError, TypeError):
    """A call that does not fit the shader or a limit."""


class KernelError(Error):
    """A kernel that was compiled with `debug` or `checked` found a bug. The next wait raises it."""

    def __init__(
        self,
        message: str,
        kind: str = "bounds",
        line: int | None = None,
        thread: tuple[int, int, int] = (0, 0, 0),
    ) -> None:
        super().__init__(message)
        self.kind = kind
        """The check that failed, such as bounds, race, uninitialized or undefined."""
        self.line = line
        """The line in the user's own file, or None where it is not known."""
        self.thread = thread
        """The global id of the thread at fault."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed even after the caches were emptied."""


class DeviceError(Error):
    """No such device, a lost device, or use after fork."""
