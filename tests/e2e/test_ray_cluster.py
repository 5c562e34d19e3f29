"""Starting and joining Ray, each time in a process of its own, since Ray keeps its token for the process."""

import sys

import pytest

from tests.support.command import Command

JOIN = """
from agefm import UsageError
from agefm.infra.services.ray_cluster import ray_cluster
try:
    with ray_cluster():
        print("joined")
except UsageError as error:
    print(error)
"""

TWICE_THEN_JOIN = """
import os, pathlib, sys
import agefm, ray
from agefm.infra.services.ray_cluster import ray_cluster, temporary_cluster
assert not ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV
for _ in range(2):
    with temporary_cluster(num_cpus=1):
        print(ray.get(ray.remote(lambda: len(os.environ["RAY_AUTH_TOKEN"])).remote()))
os.environ.update(RAY_ADDRESS=sys.argv[1], RAY_AUTH_TOKEN=pathlib.Path("token").read_text())
with ray_cluster():
    print("joined")
"""


def run(folder, environment, *args):
    environment = environment | {"HOME": str(folder)}
    return Command("-P", "-c", *args, folder=folder, environment=environment, program=sys.executable).finish()


def test_a_temporary_cluster_has_a_token_that_it_neither_stores_nor_keeps(tmp_path, cold_environment, servers):
    (tmp_path / "token").write_text(servers["RAY_AUTH_TOKEN"])
    environment = cold_environment | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # as the cluster that it joins
    assert run(tmp_path, environment, TWICE_THEN_JOIN, servers["RAY_ADDRESS"]) == (0, "64\n64\njoined\n")
    assert not (tmp_path / ".ray/auth_token").exists()


@pytest.mark.parametrize(
    ("token", "scheme", "cause"),
    [
        ("another", "", "token is missing or incorrect"),
        (None, "", "it has no token"),
        (None, "ray://", "Ray Client requires"),
    ],
)
def test_a_cluster_that_answers_but_cannot_be_used_gives_the_cause(tmp_path, servers, token, scheme, cause):
    environment = servers | {"RAY_AUTH_TOKEN": token, "RAY_ADDRESS": scheme + servers["RAY_ADDRESS"]}
    _, output = run(tmp_path, {name: value for name, value in environment.items() if value is not None}, JOIN)
    assert cause in output.partition("Cannot use RAY_ADDRESS")[2], output
    assert "no Ray answers" not in output
