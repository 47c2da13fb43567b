"""A temporary copy of the project, in which bugs are planted and tests are run."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.mutants.witness import VERDICT

PROJECT = Path(__file__).parents[2]
COPIED = ("xce", "wal", "schema", "tests", "docs", "scripts", "pyproject.toml", "README.md")


class Workshop:
    def __init__(self, directory):
        self.root = Path(directory).resolve()
        for name in COPIED:
            if (source := PROJECT / name).is_dir():
                shutil.copytree(source, self.root / name, ignore=shutil.ignore_patterns("*.pyc"))
            else:
                shutil.copy(source, self.root)
        # From another directory, as the daemons that tests start may be.
        found = self.python("-c", "import xce, wal; print(xce.__file__, wal.__file__)", cwd="/")
        if found.stdout.count(str(self.root)) != 2:
            raise RuntimeError(f"a subprocess does not import the copy: {found.stdout}")

    def python(self, *arguments, cwd=None):
        environment = os.environ | {"PYTHONPATH": str(self.root)}
        for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "PYTEST_ADDOPTS"):
            environment.pop(name, None)
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=cwd or self.root,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )

    @contextlib.contextmanager
    def planted(self, mutant):
        """Raises `LookupError` if the mutant's text is not there exactly once."""
        path = self.root / mutant.path
        original = path.read_text()
        _rewrite(path, mutant.planted_in(original))
        try:
            yield
        finally:
            _rewrite(path, original)

    def test(self, paths):
        """Return the id of the first test that really failed, if any, and the finished run."""
        verdict = self.root / VERDICT
        verdict.unlink(missing_ok=True)
        options = ("-q", "--tb=short", "-p", "tests.mutants.witness", "-p", "no:cacheprovider")
        run = self.python("-m", "pytest", *options, *(f"tests/{path}" for path in paths))
        return json.loads(verdict.read_text()) if verdict.exists() else None, run


def _rewrite(path, text):
    path.write_text(text)
    # Bytecode is matched by size and by the second, which two versions of a file may share.
    for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
        compiled.unlink()
