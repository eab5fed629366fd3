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


def _server(name, program):
    from cases import servers

    if not servers.program_of(program):
        pytest.skip(f"{program} is not installed, so the queries are not run on that server")
    with getattr(servers, name)() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    yield from _server("postgres", "initdb")


@pytest.fixture(scope="session")
def mariadb():
    yield from _server("mariadb", "mariadbd")


@pytest.fixture(params=["sqlite", "duckdb", "onnx", "python", "postgres", "mariadb"])
def engine(request):
    """What runs an export: the name of an engine in this process, or a server."""
    return request.getfixturevalue(request.param) if request.param in ("postgres", "mariadb") else request.param
