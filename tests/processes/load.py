"""Jobs that leave their own evidence of every start, submitted without pause."""

import itertools
import threading
from collections import Counter

from tests.processes.cluster import wait_for


class Load:
    def __init__(self, cluster, writers=3):
        self.client = cluster.client()
        self.acknowledged = {}  # Each job's mark, by id.
        self._evidence = cluster.directory / "starts"
        self._marks = itertools.count()
        self._is_stopping = threading.Event()
        self._errors = []
        self._threads = [threading.Thread(target=self._write, daemon=True) for _ in range(writers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        self.see_progress()
        return self

    def __exit__(self, kind, *_):
        self._is_stopping.set()
        if kind is None:
            for thread in self._threads:
                thread.join()
            self._check()

    def see_progress(self, jobs=15):
        wanted = len(self.acknowledged) + jobs
        wait_for(lambda: len(self.acknowledged) >= wanted or self._errors, "more acknowledgements")
        assert not self._errors

    def _write(self):
        try:
            while not self._is_stopping.is_set():
                mark = f"mark{next(self._marks)}"
                command = ["/bin/sh", "-c", 'echo "$0" >> "$1"', mark, self._evidence]
                job_id = self.client.submit(command, name=mark, clean_env=True)
                assert self.acknowledged.setdefault(job_id, mark) == mark, "an id was given twice"
                if int(job_id) % 10 == 0:  # Keeps the queue from outgrowing the workers.
                    self.client.wait(job_id)
        except Exception as error:
            self._errors.append(error)

    def _check(self):
        assert not self._errors
        jobs = self.client.wait_all(list(self.acknowledged))
        assert {(job.state, job.attempt) for job in jobs} == {("succeeded", 1)}
        listed = {job.id: job.name for job in self.client.jobs(all=True, name="mark*")}
        assert listed == self.acknowledged
        assert Counter(self._evidence.read_text().split()) == Counter(self.acknowledged.values())
