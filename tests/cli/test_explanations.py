"""The first line of `xce why`."""

import pytest

from xce.cli.job_details import print_explanation
from xce.client.site_results import Explanation


@pytest.mark.parametrize(
    ("state", "cause", "reason", "line"),
    [
        ("running", None, "", "is running."),
        ("pending", "no_workers", "no worker has joined", "is pending: no worker has joined"),
        ("held", "held", "held by ann", "is held by ann"),
        ("suspended", "suspended", "suspended by hand", "is suspended by hand"),
        ("failed", None, "exited with code 1", "has failed: exited with code 1"),
        ("cancelled", None, "cancelled by ann", "was cancelled by ann"),
        ("running", "limit", "full", "is running, and its next element is pending: full"),
    ],
)
def test_it_reads_as_a_sentence(state, cause, reason, line, capsys):
    print_explanation(Explanation("7", state, cause, reason, (), None, (), None))
    assert capsys.readouterr().out.strip() == f"Job 7 {line}"
