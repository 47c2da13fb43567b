import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.processes.conftest import cluster, new_cluster, own_state_directory  # noqa: F401
from tests.security.department import Department


@pytest.fixture(scope="session")
def department(tmp_path_factory):
    if os.getuid() or not (shutil.which("unshare") and shutil.which("setpriv")):
        pytest.skip("running jobs as other users needs root, `unshare` and `setpriv`")
    # Pytest's own directories are closed to other users.
    with tempfile.TemporaryDirectory(prefix="xce-users-") as public:
        found = Department(tmp_path_factory.mktemp("department"), Path(public))
        with contextlib.closing(found):
            yield found.start()
