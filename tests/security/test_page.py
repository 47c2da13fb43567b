import re
from pathlib import Path

from tests.processes.sandbox import Sandbox
from xce.net.settings import load_controller_settings

PAGE = (Path(__file__).parents[2] / "docs/security.md").read_text()


def test_the_pages_example_runs(tmp_path):
    with Sandbox(tmp_path) as sandbox:
        sandbox.init("lab")
        sandbox.start_controller("lab")
        sandbox.follow(
            re.findall(r"(?s)```sh\n(.*?)```", PAGE), "export XCE_CONFIG=lab/client.toml\n"
        )
        assert "has been revoked" in sandbox.attempt("jobs", "--config", "alice.toml").stderr
    assert len(load_controller_settings(tmp_path / "lab/controller.toml").tokens) == 5
