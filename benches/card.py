"""What the GPU check asks of NVIDIA's driver itself: a card's bandwidth, and most of its memory."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from runs import Failed

COMPUTE_MODE, MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS = 20, 36, 37


class Card:
    """The first that is visible, as for draftlock."""

    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.device = ctypes.c_int()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", ctypes.byref(self.device), 0)

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.driver, function)(*arguments):
            raise Failed(f"{function} gave error {status}")

    def attribute(self, number: int) -> int:
        value = ctypes.c_int()
        self.call("cuDeviceGetAttribute", ctypes.byref(value), number, self.device)
        return value.value

    def is_exclusive(self) -> bool:
        return self.attribute(COMPUTE_MODE) != 0

    def bandwidth(self) -> float:
        """In bytes a second, as its data sheet has it: the bus is used twice in a cycle."""
        cycles = 1000 * self.attribute(MEMORY_CLOCK_KHZ)
        return 2 * cycles * self.attribute(MEMORY_BUS_BITS) / 8

    @contextmanager
    def filled(self, left: int) -> Iterator[None]:
        """Holds all but `left` bytes of its memory."""
        context, address = ctypes.c_void_p(), ctypes.c_uint64()
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), self.device)
        try:
            self.call("cuCtxSetCurrent", context)
            self.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
            taken = ctypes.c_size_t(max(free.value - left, 1))
            self.call("cuMemAlloc_v2", ctypes.byref(address), taken)
            yield
        finally:
            # The memory goes with the context.
            self.call("cuDevicePrimaryCtxRelease_v2", self.device)
