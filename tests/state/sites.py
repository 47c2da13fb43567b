"""The configurations that random commands move between."""

from xce.model.config import Settings
from xce.model.config_text import parse_settings
from xce.model.site import Queue

_COMMON = """
[workers]
launch_failure_count = 2

[host_groups]
pair = ["w1", "w2"]

[queues.a]
default = true
requeue_exit_codes = [30]
requeue_elsewhere_exit_codes = [31]
"""
_FULL = """
[queues.b]
priority = 90
preempts = ["a"]
max_time = "1h"
max_priority = 1
schedule_delay = "50ms"

[resources.licence]
shared = 3

[resources.metered]
shared = true
script = "echo 2"

[checkpoint_methods.solver]
checkpoint = "save"
"""
_LIMITED = """
[hosts.w3]
slots = 2

[limits.each_user]
per = ["user"]
cpus = "40%"
gpus = 2
resources = { licence = 2 }

[limits.each_host]
queues = ["a"]
hosts = ["w1", "w2"]
per = ["host", "project"]
jobs = 2
slots = 3
"""
_REARRANGED = """
[queues.b]
open = false
users = ["user"]

[resources.licence.instances.east]
hosts = ["pair"]
value = 1

[resources.licence.instances.west]
value = 2

[fair_share]
by = "project"
half_life = "1s"
"""
_TEXTS = [
    _COMMON,
    _COMMON + _FULL,
    _COMMON + _FULL.replace("shared = 3", "shared = 1"),
    *[_COMMON + _FULL + _LIMITED] * 4,
    _COMMON + _REARRANGED,
]
SITES = [(text, parse_settings(text)) for text in _TEXTS]
_LENDING = (
    _COMMON + 'scheduler = "one"\ncache = "1s"\n[sessions]\noffer_timeout = "600ms"\n' + _FULL
)
LENDING_SITE = (_LENDING, parse_settings(_LENDING))
UNSOUND_SITES = [
    ("no default", Settings(queues=(Queue("a"),))),
    ("one name twice", Settings(queues=(Queue("a", default=True), Queue("a")))),
]
