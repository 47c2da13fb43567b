"""The tasks of jobs' current attempts."""

from collections.abc import Iterator

from xce.model.attempts import Task


class TaskTable:
    def __init__(self) -> None:
        self._rows: dict[int, dict[int, Task]] = {}  # By job and number.
        self._live: dict[int, dict[int, None]] = {}

    def __iter__(self) -> Iterator[Task]:
        return (task for tasks in self._rows.values() for task in tasks.values())

    def of(self, job_id: int) -> dict[int, Task]:
        return self._rows.get(job_id, {})

    def has_live(self, job_id: int) -> bool:
        return bool(self._live.get(job_id))

    def live(self, job_id: int) -> list[Task]:
        return [self._rows[job_id][number] for number in self._live.get(job_id, ())]

    def put(self, task: Task) -> None:
        self._rows.setdefault(task.job_id, {})[task.number] = task
        live = self._live.setdefault(task.job_id, {})
        if task.result is None:
            live[task.number] = None
        else:
            live.pop(task.number, None)

    def remove(self, job_id: int) -> list[Task]:
        self._live.pop(job_id, None)
        return list(self._rows.pop(job_id, {}).values())
