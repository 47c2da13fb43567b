"""Follows the page of the example site with its own cluster.toml, and checks each step."""

import re
import shutil
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from tests.processes.cluster import wait_for
from tests.processes.sandbox import Sandbox
from xce import Client

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "example-site.md").read_text()


def test_the_site_does_what_its_page_says(tmp_path):
    shutil.copy(DOCS / "example-site" / "cluster.toml", tmp_path)
    blocks = iter(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    function = re.search(r"(?ms)^make_it\(\).*?^}\n", PAGE)[0]
    with Sandbox(tmp_path) as sandbox:
        sandbox.environment.pop("CUDA_VISIBLE_DEVICES", None)

        def step():
            sandbox.follow([next(blocks)], function)

        step()
        with Client(config=tmp_path / "site" / "client.toml", timeout=60) as client:
            for check in (licences, night_queue, gpu_pool, three_teams):
                check(client, step)
        step()
        wait_for(lambda: not sandbox.processes(), "the site's processes to end")
    assert next(blocks, None) is None


def running(client, array):
    return [job.id for job in client.jobs(array=array, state="running")]


def licences(client, step):
    for elements, waiting in ((["1.1", "1.2", "1.3"], "1.4"), (["1.2", "1.3", "1.4"], "1.5")):
        step()
        wait_for(lambda last=elements[-1]: client.show(last).state == "running")
        why = client.why(waiting)
        assert (why.cause, sorted(why.blockers)) == ("resources", elements)
        assert running(client, "1") == elements


def night_queue(client, step):
    step()
    why = client.why("2")
    zone = ZoneInfo(re.search(r"Etc/GMT[-+]\d+", why.reason)[0])
    evening = datetime.now(zone).replace(hour=20, minute=0, second=0, microsecond=0)
    assert (why.state, why.cause, why.estimated_start) == ("pending", "window", evening)
    step()
    assert client.show("2").state == "succeeded"


def gpu_pool(client, step):
    step()
    assert [client.show(job).workers for job in ("2", "3", "4")] == [("w1",), ("gpu1",), ("gpu1",)]
    assert client.show("4").state == "running"


def three_teams(client, step):
    step()
    arrays = client.jobs()
    wait_for(lambda: all(client.why(array.id).cause == "resources" for array in arrays))
    wait_for(lambda: sum(len(running(client, array.id)) for array in arrays) == 12)
    counts = {array.project: len(running(client, array.id)) for array in arrays}
    assert counts == {"design": 6, "verify": 4, "layout": 2}
