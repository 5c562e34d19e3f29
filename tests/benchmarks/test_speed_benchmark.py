import os
import subprocess
import sys

SCRIPT = """
import sys
from pathlib import Path
from agefm_core.options import Options
from benchmarks.speed import agreement, core

reading = core._run(core.Work(Options(), [Path()], is_seeded=True), threads=1)
assert [figure <= most for _, figure, most in agreement.checks("cpu", [])] == [True] * 5
assert not {"agefm", "prefect", "ray", "pyarrow"} & sys.modules.keys()
print(reading.faces, round(reading.operations / 1e9))
"""


def test_the_benchmark_runs_on_the_core_alone_and_without_model_files(tmp_path, pytestconfig):
    environment = os.environ | {"AGEFM_MODEL_DIR": str(tmp_path), "AGEFM_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, cwd=pytestconfig.rootpath)
    faces, gigaflops = map(int, printed.split())
    assert faces == 1
    assert 5 < gigaflops < 12
