import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def hears_ctrl_c():
    """A shell's background job starts with Ctrl-C ignored, and the tests that send one would wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of other people's tables and results, which is not part of the project."""
    folder = os.environ.get("HAOGUA_REFERENCE_DATA")
    if not folder:
        pytest.skip("HAOGUA_REFERENCE_DATA is not set")
    return Path(folder)
