"""Service and cron files. What a reader accepts, a controller must be able to take or refuse."""

from tests.fuzz.rig import Pause, Rig
from xce.client.definitions.cron_file import read_cron
from xce.client.definitions.service_file import read_service
from xce.model.cron import ApplyCron
from xce.model.errors import InvalidInput, Refusal
from xce.model.service_messages import ApplyService

SERVICE = b"""\
name = "web"
environment = "devel"
instances = 3
minimum = 2
command = ["serve", "{host}", "{port.http}", "{instance}"]
ports = ["http"]
cpus = 0.5
mem = "256M"
tier = "revocable"
constraints = ["rack!=r9"]
max_per = {host = 2}
on_partition = "replace"
partition_delay = "15s"
env = {BUILD = "2"}
metadata = {team = "chip"}
links = {home = "http://{host}:{port.http}/"}

[health]
path = "/"
interval = "1s"
failures = 2

[update]
group_size = 2
watch = "1s"
start_timeout = "2s"
total_failures = 1
pulse = "1m"
"""
CRON = b"""\
name = "nightly"
schedule = "*/2 * 0-23 * jan-dec 0-6"
time_zone = "Europe/Berlin"
on_collision = "kill"
catch_up = "1h"
shell = "make regression"
cwd = "/srv/chip"
cpus = 1
priority = 5
time = "4h"
labels = {team = "chip"}
"""


def _run(read, request, data):
    try:
        definition = read(None, data)
    except InvalidInput:
        return False
    rig = Rig()
    answer = rig.send("user", request(definition))
    assert answer is not None, "it got no answer"
    rig.take("user", Pause(3000))
    rig.check()
    return not isinstance(answer, Refusal)


def run_service(data):
    return _run(read_service, ApplyService, data)


def run_cron(data):
    return _run(read_cron, ApplyCron, data)
