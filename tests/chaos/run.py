"""One run, inside its namespaces: strike, heal, see progress, and at the end check everything."""

import itertools
import json
import os
import shutil
import time
import traceback
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

from tests.chaos import schedule
from tests.chaos.checks import Violation, check_exits, digests_agree, require
from tests.chaos.cluster import ChaosCluster
from tests.chaos.faults import FAULTS
from tests.chaos.isolation import INTERRUPTED, receive_options, system
from tests.chaos.observer import Observer
from tests.chaos.workload import Workload

RECOVERY_SECONDS = 40


class Run:
    def __init__(self, cluster, seed):
        self.cluster, self.observer = cluster, Observer(cluster)
        self.workload = None
        self.chores = []  # What a fault must keep doing while it lasts.
        self.faults, self.totals = Counter(), Counter()
        self._seed, self._began = seed, time.monotonic()
        self._client = cluster.client(RECOVERY_SECONDS)

    def clock(self):
        return time.monotonic() - self._began

    def note(self, text):
        """With the time of day too, as the daemons' logs have it."""
        line = f"{self.clock():8.2f} s  {time.strftime('%H:%M:%S')}  {text}"
        with (self.cluster.directory / "schedule.txt").open("a") as file:
            print(line, file=file)
        say(line)

    def check(self):
        for chore in self.chores:
            chore()
        self.observer.read_logs()
        check_exits(self.cluster.exits())
        self.observer.loops.check()
        if self.workload:
            self.workload.loops.check()

    def until(self, condition, what):
        deadline = self.clock() + RECOVERY_SECONDS
        while True:
            self.check()
            if condition():
                return
            require(self.clock() < deadline, f"no progress: waited {RECOVERY_SECONDS} s for {what}")
            time.sleep(0.05)

    def wait_until_healthy(self):
        self.until(lambda: self.observer.sample_status().health == 0, "all controllers to vote")

    def perform(self, seconds):
        """With no `seconds`, each kind of fault strikes once."""
        self._start()
        if seconds is None:
            episodes = schedule.each_kind_once(self._seed)
        else:
            end = self.clock() + seconds
            episodes = itertools.takewhile(
                lambda _: self.clock() < end, schedule.episodes(self._seed)
            )
        for strikes in episodes:
            self._suffer(strikes)
            self._recover()
        self._finish()

    def summary(self):
        testimony, jobs = self.observer.testimony, list(self.observer.records.seen.values())
        histories = list(self.workload.histories.values()) if self.workload else []
        return {
            **{f"fault: {kind}": self.faults[kind] for kind in FAULTS},
            "jobs acknowledged": len(self.observer.records.acknowledged),
            **Counter(f"jobs {job.state}" for job in jobs if job.finished_at),
            "attempts lost": sum(each.ending == "lost" for job in jobs for each in job.attempts),
            "calls in the history": sum(map(len, histories)),
            "elections won": len(testimony.primaries),
            **testimony.events,
            **self.totals,
        }

    def _start(self):
        cluster = self.cluster
        for name in cluster.addresses:
            cluster.start_controller(name)
        for name in cluster.workers:
            cluster.start_worker(name, "--cpus", 4, "--mem", "1G", wait=False)
        self.wait_until_healthy()
        self.workload = Workload(cluster, self.observer.records, self._seed, self.clock)
        self.workload.start()
        self.observer.start()
        self._recover()

    def _suffer(self, strikes):
        faults = []
        for strike in strikes:
            faults.append(fault := FAULTS[strike.kind](self, Random(strike.seed)))
            what = next(fault)
            self.note(f"{strike.kind}, for {strike.seconds} s: {what or 'no target is left'}")
            self.faults[strike.kind] += what is not None
            end = self.clock() + strike.seconds
            self.until(lambda end=end: self.clock() >= end, "the fault's time to pass")
        self.totals["episodes with overlapping faults"] += len(strikes) > 1
        for fault in Random(strikes[0].seed).sample(faults, len(faults)):
            next(fault, None)

    def _recover(self):
        """Nobody helps: it must vote, agree, serve every client and run a new job."""
        cluster, client, began = self.cluster, self._client, self.clock()
        rounds = self.workload.loops.rounds
        before = dict(rounds)
        self.wait_until_healthy()
        self._compare_digests()
        self.until(self._have_workers_joined, "all workers to join")
        job_id = self.workload.submit_job(client, 0, [0, 0, 0])
        self.until(lambda: client.show(job_id).state == "succeeded", f"job {job_id} to succeed")
        for name, count in before.items():
            self.until(lambda name=name, count=count: rounds[name] > count, f"an answer to {name}")
        if cluster.repairing:
            cluster.discard_set_aside(cluster.repairing)
            cluster.repairing = None
        took_ms, key = round((self.clock() - began) * 1000), "ms for the slowest recovery"
        self.totals[key] = max(self.totals[key], took_ms)
        self.note(f"  well after {took_ms} ms, under {self.observer.primary}")

    def _have_workers_joined(self):
        """A worker stays `ok` for a while after its agent has gone, so its log is asked too."""
        names = self.cluster.workers.keys()
        listed = {each.name for each in self._client.workers() if each.state == "ok"}
        return listed == names and all(
            "joined the primary" in self.cluster.log_since_start(name) for name in names
        )

    def _compare_digests(self):
        names = self.cluster.addresses
        self.until(lambda: digests_agree(self._client.verify(), names), "all controllers' digests")
        self.totals["comparisons of digests"] += 1

    def _finish(self):
        workload, observer = self.workload, self.observer
        self.until(workload.loops.have_stopped, "the clients' last answers")
        self.until(lambda: observer.records.unfinished() == set(workload.parked), "all jobs to end")
        self.until(observer.loops.have_stopped, "the last listing")
        self._compare_digests()
        self.check()
        self.cluster.stop()
        lines = workload.evidence.read_text().splitlines()
        self.totals["attempts started"] = observer.records.check_evidence(lines)
        workload.check()


def say(text):
    with suppress(OSError):  # Whoever read this may be gone, and there is still cleaning to do.
        print(text)


def save_history(run, path):
    with path.open("w") as file:
        for name, calls in list(run.workload.histories.items()) if run.workload else ():
            file.writelines(f"{name}: {call}\n" for call in list(calls))


def main(directory, keep, seed, controllers, seconds):
    directory, run, code = Path(directory), None, 0
    try:
        run = Run(ChaosCluster(directory, controllers, seconds or 0), seed)
        run.note(f"seed {seed}, with {controllers} controllers, in {directory}")
        run.perform(seconds)
        verdict = f"Every promise held for {run.clock():.0f} s, with seed {seed}."
    except KeyboardInterrupt:
        code, verdict = INTERRUPTED, "Interrupted before the final checks."
    except Exception as error:
        problem = error if isinstance(error, Violation) else traceback.format_exc()
        code, keep, verdict = 1, True, f"FAILED with seed {seed}: {problem}"
    if run:
        run.cluster.stop()
        summary = run.summary()
        say("\n".join(f"{count:>12,} {name}" for name, count in summary.items()))
        if keep:
            run.cluster.save_data()
            save_history(run, directory / "history.txt")
            (directory / "summary.json").write_text(json.dumps(summary | {"verdict": verdict}))
    if (live := directory / "live").is_mount():
        system("umount", "--lazy", live)
        live.rmdir()
    say(verdict)
    if keep:
        say(f"The logs, the schedule, the history and the data are in {directory}")
    else:
        shutil.rmtree(directory)
    return code


if __name__ == "__main__":
    os._exit(main(**receive_options()))  # Clients' threads may be in the middle of a call.
