"""A Ray node on loopback, until stdin closes: `node.py` is a head without cores, and `node.py ADDRESS` joins it.

A joining node has one logical GPU and two cores. It starts only a raylet and its agents, and not the process that
asks the clouds' metadata services where it runs.
"""

import io
import os
import sys

os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

import ray
from ray._private.node import Node
from ray._private.parameter import RayParams

from agefm.infra.services.ray_cluster import temporary_cluster

if len(sys.argv) == 1:
    quick_to_miss = {"health_check_period_ms": 1000, "health_check_failure_threshold": 3}
    with temporary_cluster(num_cpus=0, _system_config=quick_to_miss):
        print(ray.get_runtime_context().gcs_address, flush=True)
        sys.stdout = io.StringIO()  # Ray reports a lost node, and nobody reads on
        sys.stdin.read()
else:
    room = {"num_cpus": 2, "num_gpus": 1, "object_store_memory": 100 << 20}
    free_ports = {"node_manager_port": 0, "min_worker_port": 0, "max_worker_port": 0}
    place = {"gcs_address": sys.argv[1], "node_ip_address": "127.0.0.1", "include_log_monitor": False}
    Node(RayParams(**room, **free_ports, **place), head=False, shutdown_at_exit=True, spawn_reaper=True)
    print("joined", flush=True)
    sys.stdin.read()
