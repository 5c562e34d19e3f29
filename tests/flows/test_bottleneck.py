from datetime import UTC, datetime

import pytest

from agefm.flows.text.status import status_text
from agefm.flows.text.summary import summary_text
from agefm.schemas.summary import Summary


@pytest.mark.parametrize("text_of", [status_text, summary_text])
@pytest.mark.parametrize(
    ("busy", "words"),
    [
        ({}, "Slowest:   align, with 60% of the workers' time\n"),
        ({"a GPU 0": 0.5, "a GPU 1": 0.3}, "Busy:      a GPU 1 30%, a GPU 0 50%\nSlowest:   align"),
        ({"a GPU 0": 0.5}, "the GPUs have room, so more cores would help"),
        ({"a GPU 0": 0.95}, "the GPUs are full"),
    ],
)
def test_a_run_says_how_busy_its_gpus_were_and_what_limits_it(text_of, busy, words):
    run = {"run_id": "1", "source": "in", "dest": "out", "pack": "standard", "keep_faceless": False, "on_weak": "keep"}
    seconds = {"align": 6, "attack": 3, "score": 1}
    summary = Summary(**run, started_at=datetime.now(UTC), gpus_busy=busy, stage_seconds=seconds)
    assert words in text_of(summary) + "\n"
