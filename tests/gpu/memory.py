"""Arrays on the device, as a library that has nothing but DLPack would hold them."""

import dataclasses

import numpy as np

from mlirops.runtime.cuda import devices
from mlirops.runtime.cuda.arrays import DeviceArray
from mlirops.runtime.cuda.devices import Allocation


class Foreign:
    """An array of a library that mlirops does not know."""

    def __init__(self, array):
        self.array = array

    @property
    def shape(self):
        return self.array.shape

    @property
    def ndim(self):
        return self.array.ndim

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


def upload(array, offset=0, stream=None):
    """A copy that ends where its allocation does, and begins `offset` elements into it."""
    array = np.asarray(array, array.dtype.newbyteorder("="))
    padded = np.concatenate([np.zeros(offset, array.dtype), array.ravel()])
    stream = stream or devices.default_stream()
    staged = DeviceArray.uploaded(padded, stream)
    # Through a second array, so that the values are still on their way when this returns.
    memory = Allocation.of_size(stream, padded.nbytes)
    whole = dataclasses.replace(staged, address=memory.address, owner=memory)
    whole.copy_from(staged)
    return part_of(whole, offset * array.itemsize, array)


def part_of(whole, start, like):
    """A view that begins at byte `start`, with the shape and dtype of `like`."""
    address = whole.address + start
    return dataclasses.replace(whole, address=address, shape=like.shape, dtype=like.dtype)


def download(results):
    if isinstance(results, tuple):
        return tuple(map(download, results))
    return (results.array if isinstance(results, Foreign) else results).numpy()


def on_gpu(function, *arguments, offset=0, **options):
    """Calls `function` with its arrays on the device, and brings back the results."""
    sent = (upload(x, offset) if isinstance(x, np.ndarray) else x for x in arguments)
    return download(function(*sent, **options))


def counted(emulator, function, *arguments, **options):
    """What the driver was asked to do for a call on arrays that are already on the device."""
    sent = [upload(x) if isinstance(x, np.ndarray) else x for x in arguments]
    emulator.reset()
    before = emulator.counters()
    function(*sent, **options)
    emulator.reset()  # which runs the kernels, and does not count as a wait
    return emulator.counters() - before
