"""Image filters and small convolutional networks on CPU vector units, CUDA, Vulkan and OpenCL.

soft = sfumo.blur(picture, sigma=2)
edges = sfumo.Pipeline("gray | blur --sigma 1.1 | sobel --dx 1")(picture)
"""

from . import _native
from ._devices import DeviceId as DeviceId
from ._devices import devices as devices
from ._fuse import fuse as fuse
from ._pictures import read as read
from ._pictures import write as write
from ._pipeline import Pipeline as Pipeline
from ._pipeline import Verdict as Verdict
from ._stages import *  # noqa: F403
from ._tables import Prediction as Prediction

__version__ = _native.version()
