"""Clients that never rest, and the history of what each was told.

They outwait every fault, so each call has a known result, and checking takes linear time.
"""

import itertools
import time
from collections import defaultdict
from functools import partial
from random import Random

from tests.chaos.checks import check_history
from tests.chaos.job_records import RETAIN_SECONDS, SCRIPT
from tests.chaos.loops import Loops
from tests.simulator.histories import step_config, step_ids, step_job
from tests.simulator.linearizability import Call
from xce import NoPrimary, Refused, Status
from xce.model.jobs import JobAction, JobState

SETTINGS = f"""
[workers]
heartbeat_interval = "200ms"

[persist]
snapshot_wal_size = "32K"
finished_retain = "{RETAIN_SECONDS}s"
transient_job_timeout = "3s"
# """
PATIENCE_SECONDS = 120


class Workload:
    def __init__(self, cluster, records, seed, clock):
        self.loops = Loops()
        self.histories = defaultdict(list)
        self.evidence = cluster.directory / "evidence.txt"
        self._cluster, self._records, self._clock = cluster, records, clock
        self._random, self._numbers = Random(seed), itertools.count(1)
        self._last_id = 0
        self.evidence.touch()
        client = cluster.client()
        self._first_config = (client.apply_config(f"{SETTINGS}0").version, "0")
        self.parked = [self._submit(client, ["true"], cpus=1000) for _ in range(2)]

    def start(self):
        steps = [self._submit_any, self._submit_any, self._change, self._change]
        # Those that only read have no write to drive them away from a deposed primary.
        for number, step in enumerate([*steps, self._read, self._read], 1):
            client = self._cluster.client(PATIENCE_SECONDS)
            self.loops.start(f"client {number}", partial(step, client), 0.1)
        hasty = self._cluster.client(timeout=0.3)
        self.loops.start("the hasty client", partial(self._submit_any, hasty, has_key=True), 0.2)

    def submit_job(self, client, seconds, exit_codes, has_key=False):
        name = f"job{next(self._numbers)}"
        command = ["/bin/sh", "-c", SCRIPT, name, self.evidence, *map(str, (seconds, *exit_codes))]
        options = {"cpus": 0.25, "retries": len(exit_codes) - 1, "key": name if has_key else None}
        return self._submit(client, command, name, **options)

    def check(self):
        models = {"job ids": (0, step_ids), "the configuration": (self._first_config, step_config)}
        for name, calls in self.histories.items():
            check_history(name, calls, *models.get(name, (JobState.PENDING, step_job)))

    def _record(self, name, request, perform):
        began = self._clock()
        result = perform()
        self.histories[name].append(Call(began, self._clock(), request, result))
        return result

    def _submit(self, client, command, name=None, **options):
        name = name or f"parked{next(self._numbers)}"

        def submit():
            deadline = time.monotonic() + PATIENCE_SECONDS
            while True:
                try:
                    return int(
                        client.submit(command, name=name, cwd="/", clean_env=True, **options)
                    )
                except NoPrimary:  # Only a key makes it safe to ask anew.
                    if not options.get("key") or time.monotonic() > deadline:
                        raise

        self._last_id = job_id = self._record("job ids", "submit", submit)
        self._records.on_acknowledged(str(job_id), name)
        return str(job_id)

    def _submit_any(self, client, has_key=False):
        random = self._random
        seconds = random.choices([0, 0.3, 2, 6], [80, 13, 5, 2])[0]
        attempts = random.choice([1, 1, 2, 3])
        # Codes vary, so that one attempt's result can't pass for another's.
        codes = [random.choice([0, 0, random.randint(1, 120)]) for _ in range(attempts)]
        self.submit_job(client, seconds, codes, has_key)

    def _change(self, client):
        job_id, choice = self._random.choice(self.parked), self._random.random()

        def act(method):
            return not _is_refused(partial(method, job_id), Status.CONFLICT, "only a held job")

        if choice < 0.4:
            self._record(f"job {job_id}", JobAction.HOLD, partial(act, client.hold))
        elif choice < 0.8:
            self._record(f"job {job_id}", JobAction.RELEASE, partial(act, client.release))
        else:
            mark = str(next(self._numbers))
            self._record(
                "the configuration", mark, lambda: client.apply_config(SETTINGS + mark).version
            )

    def _read(self, client):
        def read_config():
            config = client.config()
            return config.version, config.text.removeprefix(SETTINGS)

        def exists():
            return not _is_refused(
                partial(client.show, newest), Status.NOT_FOUND, "there is no job"
            )

        job_id = self._random.choice(self.parked)
        self._record(f"job {job_id}", None, lambda: JobState[client.show(job_id).state.upper()])
        self._record("the configuration", None, read_config)
        newest = self._last_id + self._random.randint(0, 1)
        self._record("job ids", newest, exists)


def _is_refused(perform, status, words):
    """Any other refusal is an error."""
    try:
        perform()
    except Refused as error:
        if error.status is status and words in error.message:
            return True
        raise
    return False
