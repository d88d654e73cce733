"""The repeat trial at a small size, with free memory full of NaN."""

import pytest
from isolation.repeat import Trial
from support.models import tiny_model

pytestmark = pytest.mark.device


# No, only and some windows; recurrent layers with experts.
@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3.5-moe"])
def test_no_repeat_differs(family):
    trial = Trial(tiny_model(family), ["--poison-memory"], 40, longest_prompt=400, seed=0)
    trial.run(repeats=300)
    assert trial.differences == []
    assert trial.cached_tokens > 0
    assert trial.restarts == 1
