"""Batches that are halved for lack of memory, and batches that are merged for a GPU."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from agefm.infra.executor.actor import ShardActor
from agefm.infra.executor.gpu import DynamicBatcher, RemoteAttacker
from agefm.infra.executor.oom_backoff import OomBackoff
from agefm_core.options import Options
from agefm_core.pipeline.protector import Protector
from tests.support.photos import photo


class Face:
    pass


def exhaust_cuda():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")


@pytest.mark.parametrize("exhaust", [exhaust_cuda, lambda: torch.empty(1 << 58), lambda: np.empty(1 << 58)])
def test_a_batch_is_halved_until_it_fits_and_the_size_is_remembered(exhaust):
    backoff, sizes = OomBackoff(), []

    def stage(faces):
        sizes.append(len(faces))
        if len(faces) > 2:
            exhaust()

    backoff.run(stage, [Face() for _ in range(9)])
    backoff.run(stage, [Face() for _ in range(3)])
    assert sizes == [9, 4, 2, 2, 2, 2, 1, 2, 1]
    with pytest.raises((RuntimeError, MemoryError)):
        backoff.run(lambda faces: exhaust(), [Face()])
    with pytest.raises(ZeroDivisionError):
        OomBackoff().run(lambda faces: 1 / 0, [Face(), Face()])


def test_an_attack_that_ran_out_of_memory_leaves_no_trace_in_the_result():
    protector = Protector(Options(pack="builtin"))
    files, attacker = [(f"{name}.jpg", photo(name)) for name in ("hopper", "astronaut")], protector.attacker
    undisturbed, attack = [protector.protect([file])[0] for file in files], attacker.attack

    def attack_then_run_out(faces):
        attack(faces)
        if len(faces) > 1:
            torch.empty(1 << 58)

    attacker.attack, protector.attacker = attack_then_run_out, RemoteAttacker(attacker, backoff := OomBackoff())
    results = protector.protect(files)
    assert backoff.most == 1
    for result, expected in zip(results, undisturbed, strict=True):
        assert (result.status, result.faces[0].attempts) == ("protected", expected.faces[0].attempts)
        assert result.faces[0].psnr == pytest.approx(expected.faces[0].psnr, abs=0.5)


def test_a_face_that_went_to_a_model_actor_and_back_gives_the_same_file(monkeypatch):
    worker, model, files = ShardActor(1), ShardActor(1), [("a.jpg", photo("hopper"))]
    options = Options(pack="builtin", thresholds={"dlib": -0.9}, on_weak="keep")  # so that it takes every attempt

    def on_gpu(gpu, function, *args):
        return pickle.loads(pickle.dumps(gpu.call(function, *pickle.loads(pickle.dumps(args)))))

    monkeypatch.setattr("agefm.infra.executor.gpu.on_gpu", on_gpu)
    monkeypatch.setattr(ShardActor, "limit_threads", lambda actor: None)
    model.load(options, None)
    worker.load(options, None, gpu=model)
    (result,) = worker.protector.protect(files)
    assert result.faces[0].attempts > 1
    assert result.data == model.protector.protect(files)[0].data


def test_calls_that_wait_for_the_gpu_share_its_next_batch_and_its_error():
    batcher, batches, began, go_on = DynamicBatcher(), [], threading.Event(), threading.Event()

    def stage(faces):
        if faces:
            batches.append(sorted(faces))
        began.set()
        go_on.wait()
        if "c" in faces:
            raise ValueError

    with ThreadPoolExecutor(3) as workers:
        first = workers.submit(batcher.run, "attack", stage, "a")
        began.wait()
        later = [workers.submit(batcher.run, "attack", stage, faces) for faces in ("bc", "d")]
        while len(batcher._waiting["attack"]) < 2:
            go_on.wait(0.01)
        go_on.set()
    assert batches == [["a"], ["b", "c", "d"]]
    assert [type(call.exception()) for call in (first, *later)] == [type(None), ValueError, ValueError]
