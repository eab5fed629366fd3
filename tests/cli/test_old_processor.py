import os
import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

QEMU = shutil.which("qemu-x86_64")


@pytest.mark.skipif(not QEMU or platform.machine() != "x86_64", reason="it needs qemu-user on x86-64")
@pytest.mark.skipif(bool(find_spec("_polars_runtime_compat")), reason="this polars runs on any processor")
def test_a_processor_without_avx2_gets_the_cure_and_no_crash(tmp_path):
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    entry = "import sys; from haogua.cli.main import main; sys.exit(main())"
    command = [QEMU, "-cpu", "IvyBridge", sys.executable, "-c", entry, "describe", table]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.splitlines()[-1].startswith("Error: This processor lacks AVX2")
