"""XCE prints what Slurm printed when `scripts/compare-slurm --record` ran, or differs as then."""

import contextlib
from functools import partial

import pytest

from tests.compat.site import Site
from tests.compat.slurm import in_process
from tests.compat.slurm_comparison import transcript
from tests.processes.cluster import Cluster

SECTIONS = transcript.read()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Laid out as that Slurm was."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"), controllers=1)) as running:
        running.start(workers=2, settings=transcript.SETTINGS)
        running.xce("compat", "install", running.directory / "compat")
        transcript.skip_early_ids(running.client())
        yield running


@pytest.mark.parametrize("title", [title for title in SECTIONS if "(long)" not in title])
def test_section(cluster, tmp_path, title):
    site, lines = Site(cluster, tmp_path), SECTIONS[title]
    shell = partial(
        transcript.run, lines, directory=tmp_path / "work", environment=site.environment
    )
    results, errors = in_process.serve(site.client, tmp_path, shell)
    assert "Traceback" not in errors
    for line, result in zip(lines, results, strict=True):
        assert result == (line.instead if line.why else line.expected), (line.command, errors)
