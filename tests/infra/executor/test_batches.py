"""Batches that are halved for lack of memory, and batches that are merged for a GPU."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.gpu import DynamicBatcher
from agefm.infra.executor.oom_backoff import OomBackoff
from agefm_core.device import dispatch
from agefm_core.options import Options
from agefm_core.pipeline.plain_steps import PlainSteps
from agefm_core.pipeline.protector import Protector
from tests.support.photos import photo


def exhaust_cuda():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize("exhaust", [exhaust_cuda, lambda: torch.empty(1 << 58), lambda: np.empty(1 << 58)])
def test_a_batch_is_halved_until_it_fits_and_the_size_is_remembered(exhaust):
    backoff, sizes = OomBackoff(), []

    def doubled(items):
        sizes.append(len(items))
        if len(items) > 2:
            exhaust()
        return items * 2

    assert backoff.run(doubled, np.arange(9)).tolist() == list(range(0, 18, 2))
    backoff.run(doubled, np.arange(3))
    assert sizes == [9, 4, 2, 2, 2, 2, 1, 2, 1]
    with pytest.raises((RuntimeError, MemoryError)):
        backoff.run(lambda items: exhaust(), [0])
    with pytest.raises(ZeroDivisionError):
        OomBackoff().run(lambda items: 1 / 0, [0, 1])


@pytest.fixture
def actors(monkeypatch):
    """A worker and its model actor, in this process. The route is each one's own while it runs."""
    worker, model, sent = ShardActor(1), ShardActor(1), []

    def on_gpu(gpu, function, *args):
        sent.append(args[0].__module__)
        dispatch.route_to(model.router)
        try:
            return pickle.loads(pickle.dumps(gpu.call(function, *pickle.loads(pickle.dumps(args)))))
        finally:
            dispatch.route_to(worker.router)

    monkeypatch.setattr(dispatch, "_route", dispatch.here)
    monkeypatch.setattr("agefm.infra.executor.gpu.on_gpu", on_gpu)
    monkeypatch.setattr(ShardActor, "limit_threads", lambda actor: None)
    return worker, model, sent


def test_an_attack_that_ran_out_of_memory_leaves_no_trace_in_the_result(actors, monkeypatch):
    protector, attempt, sizes = Protector(Options(pack="builtin")), PlainSteps._attempt, []
    files = [(f"{name}.jpg", photo(name)) for name in ("hopper", "astronaut")]
    undisturbed = [protector.protect([file])[0] for file in files]

    def attempt_then_run_out(steps, faces):
        attempt(steps, faces)
        sizes.append(len(faces))
        if len(faces) > 1:
            torch.empty(1 << 58)

    monkeypatch.setattr(PlainSteps, "_attempt", attempt_then_run_out)
    actors[0].attach(None)
    results = protector.protect(files)
    assert sizes[:3] == [2, 1, 1]
    for result, expected in zip(results, undisturbed, strict=True):
        assert (result.status, result.faces[0].attempts) == ("protected", expected.faces[0].attempts)
        assert result.faces[0].psnr == pytest.approx(expected.faces[0].psnr, abs=0.5)


def test_all_networks_but_close_looks_run_in_the_model_actor_and_give_the_same_file(actors, model_dir):
    (worker, model, sent), files = actors, [("a.jpg", photo("hopper"))]
    options = Options(thresholds={"edgeface-xs": -0.9}, on_weak="keep")  # so that it takes every attempt
    (expected,) = Protector(options).protect(files)
    model.prepare_gpu(options, None)
    model.batcher.thread.submit(bool).result()  # after the warm-up
    worker.attach(model)
    worker.load(options, None)
    ran_in = set()
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: ran_in.add(threading.current_thread().name)):
        (result,) = worker.protector.protect(files)
    assert (result.faces[0].attempts, result.data) == (7, expected.data)
    assert ran_in == {"gpu_0"}
    assert {name.rpartition(".")[2] for name in sent} == {"onnx_detector", "batched", "plain_steps"}
    assert worker.gpu_seconds() > 0


@pytest.mark.parametrize("fails", [False, True])
def test_calls_that_wait_for_the_gpu_share_its_next_batch_and_its_error(fails):
    batcher, batches, began, go_on = DynamicBatcher(), [], threading.Event(), threading.Event()

    def work(items):
        batches.append(sorted(items))
        began.set()
        go_on.wait()
        if fails and "c" in items:
            raise ValueError
        return [item.upper() for item in items]

    with ThreadPoolExecutor(3) as workers:
        first = workers.submit(batcher.run, ("attack",), work, ["a"])
        began.wait()
        later = [workers.submit(batcher.run, ("attack",), work, list(items)) for items in ("bc", "d")]
        while len(batcher._waiting["attack",]) < 2:
            go_on.wait(0.01)
        go_on.set()
    assert batches == [["a"], ["b", "c", "d"]]
    assert first.result()[0] == ["A"]
    if fails:
        assert [type(call.exception()) for call in later] == [ValueError, ValueError]
    else:
        (two, two_seconds), (one, one_seconds) = (call.result() for call in later)
        assert (two, one, two_seconds) == (["B", "C"], ["D"], pytest.approx(2 * one_seconds))
