"""Several arrays as one, with a row for each face, so that a batch crosses to a GPU and back in one piece."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Rows = NDArray[np.void]
_TYPES: dict[Any, torch.dtype] = {np.uint8: torch.uint8, np.float16: torch.float16, np.float32: torch.float32}


def _layout(columns: Sequence[tuple[Any, Sequence[int]]]) -> np.dtype:
    return np.dtype([(str(at), kind, tuple(shape)) for at, (kind, shape) in enumerate(columns)], align=True)


def packed(columns: Sequence[Any]) -> Rows:
    """Each column has an array or a number for each face. Pixels stay bytes, and the rest becomes float32."""
    firsts = [np.asarray(column[0]) for column in columns]
    kinds = [(one.dtype if one.dtype.type in _TYPES else np.float32, one.shape) for one in firsts]
    rows = np.zeros(len(columns[0]), _layout(kinds))
    for at, column in enumerate(columns):
        rows[str(at)] = column
    return rows


def unpacked(rows: Rows) -> list[NDArray]:
    return [rows[name] for name in rows.dtype.names or ()]


def as_bytes(rows: Rows) -> Tensor:
    return torch.from_numpy(rows.view(np.uint8).reshape(len(rows), -1))


def tensors_in(data: Tensor, layout: np.dtype) -> list[Tensor]:
    """The columns of `as_bytes`, as views."""
    fields = ((field[0], field[1]) for field in (layout.fields or {}).values())
    return [data[:, at : at + kind.itemsize].view(_TYPES[kind.base.type]).view(-1, *kind.shape) for kind, at in fields]


def joined(tensors: Sequence[Tensor]) -> tuple[Tensor, np.dtype]:
    """The bytes of rows that hold `tensors`, still on their device, and the rows' layout."""
    kinds = {kind: name for name, kind in _TYPES.items()}
    layout = _layout([(kinds[tensor.dtype], tensor.shape[1:]) for tensor in tensors])
    data = tensors[0].new_empty((len(tensors[0]), layout.itemsize), dtype=torch.uint8)
    for column, tensor in zip(tensors_in(data, layout), tensors, strict=True):
        column.copy_(tensor)
    return data, layout
