"""The design for a GPU, held without one. The meta device stands in: it has no values that the host could read."""

from collections import defaultdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from agefm_core.device import batched, packing
from agefm_core.faces import centerface, yunet
from agefm_core.models import catalogue
from agefm_core.networks import onnx_detector
from agefm_core.options import Options
from agefm_core.photos.decode import decode
from agefm_core.pipeline.protector import Protector
from tests.support.photos import photo

quick = settings(derandomize=True, deadline=None, max_examples=50)
columns = st.tuples(st.sampled_from([np.uint8, np.float16, np.float32]), st.lists(st.integers(1, 5), max_size=3))


@quick
@given(st.integers(1, 4), st.lists(columns, min_size=1, max_size=5))
def test_packed_columns_come_back_as_they_were(count, kinds):
    random = np.random.default_rng(0)
    arrays = [random.uniform(0, 200, (count, *shape)).astype(kind) for kind, shape in kinds]
    rows = packing.packed(arrays)
    data, layout = packing.joined(packing.tensors_in(packing.as_bytes(rows), rows.dtype))
    for array, back in zip(arrays, packing.unpacked(data.numpy().view(layout)[:, 0]), strict=True):
        assert back.dtype == array.dtype and np.array_equal(back, array)


@quick
@given(st.integers(1, 700))
def test_padded_batches_hold_each_row_once(count):
    batches = list(batched.padded(count, batched.GPU_SIZES))
    assert {len(rows) for rows, _ in batches} <= set(batched.GPU_SIZES)
    assert [row for rows, real in batches for row in rows[:real]] == list(range(count))


class HostTraffic(TorchDispatchMode):
    """Notes each operation that takes a tensor from the host, which a CUDA graph could not replay."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        taken, given = ([one for one in tree_leaves(side) if torch.is_tensor(one)] for side in ((args, kwargs), result))
        if any(one.is_meta for one in given) and any(not one.is_meta and one.ndim for one in taken):
            self.operations.append(str(operation))
        return result


def host_traffic(function, inputs):
    """Reading a value raises. The first call may fill caches, as it does before a graph is recorded."""
    with torch.no_grad():
        function(inputs)
        with HostTraffic() as traffic:
            function(inputs)
    return traffic.operations


def test_the_stand_in_notices_transfers_and_waits():
    inputs = torch.zeros(2, device="meta")
    assert host_traffic(lambda x: x + torch.ones(2).to(x.device), inputs) == ["aten._to_copy.default"]
    with pytest.raises(RuntimeError):
        host_traffic(lambda x: x.sum().item(), inputs)


@pytest.fixture(scope="module")
def run(model_dir):
    """The batch sizes of each pass, in a run with a few sizes where faces pass at different attempts."""
    sizes, batch = defaultdict(set), batched._Runner._batch
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batched, "CPU_SIZES", (2, 4))
        patch.setattr(batched, "_runners", runners := {})
        patch.setattr(
            batched._Runner, "_batch", lambda runner, rows: sizes[runner].add(len(rows)) or batch(runner, rows)
        )
        protector = Protector(Options(thresholds={"edgeface-xs": -0.1}, on_weak="keep"))
        results = protector.protect([(str(at), photo(("hopper", "astronaut")[at % 2]) + bytes(at)) for at in range(3)])
    assert max(result.faces[0].attempts for result in results) >= 3
    return {key: (runner, sizes[runner]) for key, runner in runners.items()}


def test_a_run_with_retries_has_few_shapes(run):
    assert set.union(*(sizes for _, sizes in run.values())) <= {2, 4}
    passes = sorted(make.__name__ for make, *_ in run)
    assert passes == ["_appearance", *["_descent"] * 3, *["_embedding"] * 2, "_signs"]


def test_no_pass_of_a_run_waits_for_the_host_or_reads_from_it(run):
    for (make, key, _, _), (runner, _) in run.items():
        work = make(*key, "meta")
        on_meta = batched._Runner(work, runner._example, torch.device("meta"))
        assert work.is_static
        assert host_traffic(on_meta._compute, packing.as_bytes(runner._example.repeat(2)).to("meta")) == []


def test_a_batch_crosses_once_each_way(monkeypatch):
    moves, to, cpu = [], torch.Tensor.to, torch.Tensor.cpu
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, *where: moves.append("there") or to(tensor, *where))
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: moves.append("back") or cpu(tensor))

    def make(device):
        return batched.Pass(lambda first, second: [first + second[:, None], second])

    sums, seconds = batched.run_batched(make, (), [np.ones((11, 3)), range(11)], "cpu")
    assert moves == ["there", "back"] * 2
    assert (sums[:, 0].tolist(), seconds.tolist()) == (list(range(1, 12)), list(range(11)))


@pytest.mark.parametrize(("detector", "file"), [(yunet, catalogue.YUNET), (centerface, catalogue.CENTERFACE)])
def test_a_gpus_detector_finds_what_onnxruntime_does(model_dir, detector, file):
    rgb, bgr = decode(photo("astronaut")).rgb, detector is yunet
    views = [np.pad(rgb[:224, :256], [(0, 32), (32, 0), (0, 0)]), np.zeros((64, 64, 3), np.uint8), rgb[:224, :256]]
    ours = [detector._faces(maps, 0.6) for maps in onnx_detector.maps_by_torch(file, bgr, views, "cpu")]
    theirs = detector.detect(views, 0.6)
    assert list(map(len, ours)) == list(map(len, theirs)) and ours[0] and not ours[1]
    assert abs(ours[0][0].landmarks - theirs[0][0].landmarks).max() < 0.5
    work = onnx_detector._converted(file, bgr, 96, "meta")
    assert host_traffic(work.function, torch.zeros(2, 96, 96, 3, dtype=torch.uint8, device="meta")) == []


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_cuda_graph_gives_each_batch_its_own_results():
    def make(device):
        return batched.Pass(lambda values: [2 * values])

    for count in (3, 70, 5):
        values = np.random.default_rng(count).random((count, 2), np.float32)
        assert np.array_equal(batched.run_batched(make, (), [values], "cuda")[0], 2 * values)
