"""Reads the values of dlib's serialisation format, which has no index: each must be read to reach the next."""

import io

import numpy as np
import torch
from torch import Tensor

from agefm_core.errors import ModelError


class DlibStream(io.BytesIO):
    def integer(self) -> int:
        (control,) = self.read(1)
        magnitude = int.from_bytes(self.read(control & 0x0F), "little")
        return -magnitude if control & 0x80 else magnitude

    def integers(self, count: int) -> list[int]:
        return [self.integer() for _ in range(count)]

    def reals(self, count: int) -> list[float]:
        return [self.integer() * 2.0 ** self.integer() for _ in range(count)]

    def expect(self, name: str) -> None:
        """Reads the name that opens a record."""
        if self.read(self.integer()) != name.encode():
            raise ModelError(f"it has no {name} record where one belongs")

    def tensor(self) -> Tensor:
        """The values as one row."""
        _, *shape = self.integers(5)
        return torch.from_numpy(np.frombuffer(self.read(4 * int(np.prod(shape))), "<f4").astype(np.float32))
