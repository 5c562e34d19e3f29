"""A differentiable twin of dlib's face ResNet, read from dlib's own file: a 150 px chip in, 128 values out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torch import Tensor, nn
from torch.nn import functional as F

from agefm_core.errors import ModelError
from agefm_core.networks.checkpoint import frozen, reading
from agefm_core.networks.layers import Residual, conv_of, linear_of, scaled
from agefm_core.networks.recognisers.dlib_stream import DlibStream

PLAIN_UNITS_AFTER_EACH_DOWN_UNIT = (3, 2, 2, 0)
LAYERS_AND_MARKERS = 130


class DownUnit(nn.Sequential):
    """dlib adds maps of different sizes as if the smaller one ended in zeros."""

    def forward(self, x: Tensor) -> Tensor:
        path, shortcut = super().forward(x), F.avg_pool2d(x, 2)
        missing_channels, missing_side = path.shape[1] - shortcut.shape[1], shortcut.shape[2] - path.shape[2]
        return F.pad(path, (0, missing_side, 0, missing_side)) + F.pad(shortcut, (0, 0, 0, 0, 0, missing_channels))


class DlibFile:
    """The records of the published file, from the input up. Counts of skipped numbers follow dlib's layers.h."""

    def __init__(self, path: Path) -> None:
        self.stream = DlibStream(Path(path).read_bytes())
        self.stream.integer()
        self.stream.expect("loss_metric_2")
        self.stream.reals(2)
        self.stream.integers(LAYERS_AND_MARKERS)
        self.stream.expect("input_rgb_image_sized")
        self.channel_means = self.stream.reals(3)
        self.stream.integers(2)

    def network(self) -> nn.Module:
        layers = [self._conv(stem=True), self._relu(), self._pool("max_pool_2", nn.MaxPool2d(3, 2))]
        layers += [self._unit() for _ in range(3)]
        for count in PLAIN_UNITS_AFTER_EACH_DOWN_UNIT:
            layers += [self._unit(down=True), *(self._unit() for _ in range(count))]
        layers += [self._pool("avg_pool_2", nn.AdaptiveAvgPool2d(1)), nn.Flatten(), self._linear()]
        if self.stream.read(1):
            raise ModelError("it goes on after the last layer")
        return nn.Sequential(*layers)

    @contextmanager
    def _record(self, name: str) -> Iterator[None]:
        self.stream.expect(name)
        yield
        self.stream.read(3)  # what follows is training state: three flags and three tensors
        for _ in range(3):
            self.stream.tensor()

    def _unit(self, down: bool = False) -> nn.Module:
        path = self._conv(), self._relu(), self._conv()
        if down:
            self._pool("avg_pool_2", nn.Identity())
        with self._record("add_prev_"):
            unit = DownUnit(*path) if down else Residual(*path)
        return nn.Sequential(unit, self._relu())

    def _conv(self, stem: bool = False) -> nn.Module:
        """A convolution with the affine layer after it folded in."""
        with self._record("con_4"):
            values = self.stream.tensor()
            outputs, rows, columns, stride, _, padding, _ = self.stream.integers(7)
            self.stream.integers(18)
        if stem:
            self.stream.integer()
        conv = conv_of(values[:-outputs].reshape(outputs, -1, rows, columns), values[-outputs:], stride, padding)
        with self._record("affine_"):
            multiplier, offset = self.stream.tensor().reshape(2, outputs)
            self.stream.integers(11)
        return scaled(conv, multiplier, offset)

    def _relu(self) -> nn.Module:
        with self._record("relu_"):
            return nn.ReLU()

    def _pool(self, name: str, layer: nn.Module) -> nn.Module:
        with self._record(name):
            self.stream.integers(6)
        return layer

    def _linear(self) -> nn.Module:
        with self._record("fc_2"):
            self.stream.integers(2)
            weight = self.stream.tensor().reshape(256, 128).T
            self.stream.integers(19)
        return linear_of(weight)


def load(path: Path) -> nn.Module:
    """The network takes (value - channel mean) / 256 and returns the descriptor at its natural length."""
    with reading(path, "dlib's face ResNet"):
        return frozen(DlibFile(path).network())
