"""docs/contributing.md names only what exists, and its maps leave nothing out."""

import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
PAGE = (CHECKOUT / "docs" / "contributing.md").read_text()
PATHS = set(re.findall(r"(?<![\w/])(?:xce|wal|tests|docs|schema|scripts|\.ci)/[\w./-]*\w", PAGE))


def test_every_path_and_module_exists():
    modules = [f"{name.replace('.', '/')}.py" for name in re.findall(r"-m (tests[\w.]+)", PAGE)]
    assert modules and PATHS
    assert [path for path in (*PATHS, *modules) if not (CHECKOUT / path).exists()] == []


def test_every_package_folder_of_tests_and_script_is_named():
    folders = {each.parent for top in ("xce", "tests") for each in CHECKOUT.glob(f"{top}/*/*.py")}
    scripts = {each for each in CHECKOUT.glob("scripts/*") if each.is_file() and not each.suffix}
    assert {str(each.relative_to(CHECKOUT)) for each in folders | scripts} - PATHS == set()
