"""Runs the examples of the guide to services and cron."""

import re
import shutil

import pytest

from tests.processes.sandbox import CHECKOUT, Sandbox

PAGE = (CHECKOUT / "docs/services.md").read_text()


def test_examples_print_what_they_say(tmp_path):
    if missing := [each for each in ("curl", "jq") if not shutil.which(each)]:
        pytest.skip(f"the examples need {' and '.join(missing)}")
    up = re.search(r"`(xce up .*?)`", PAGE)[1]
    with Sandbox(tmp_path) as box:
        box.follow([f"{up}\n", *re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL), "xce down\n"])
        assert box.processes() == []
