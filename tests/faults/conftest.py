import os
import random

import pytest
from browser.conftest import chromium, open_page  # noqa: F401
from cli.conftest import haogua  # noqa: F401


@pytest.fixture
def some():
    """`some(cases, count)` is a seeded sample. HAOGUA_FUZZ_TIMES makes every sample so many times larger."""

    def sample(cases, count):
        cases = list(cases)
        return random.Random(0).sample(cases, min(count * int(os.environ.get("HAOGUA_FUZZ_TIMES", "1")), len(cases)))

    return sample
