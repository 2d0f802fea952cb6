"""The compute part of Metal, as PyObjC spells it: `from kernlet.compat import Metal`."""

from ._buffer import *  # noqa: F403
from ._commands import *  # noqa: F403
from ._constants import *  # noqa: F403
from ._device import *  # noqa: F403
from ._encoders import *  # noqa: F403
from ._foundation import *  # noqa: F403
from ._library import *  # noqa: F403
from ._texture import *  # noqa: F403
