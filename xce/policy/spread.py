"""How many of each service's instances a plan leaves under each value of a label."""

from collections import Counter

from xce.state.host_rules import label_of
from xce.state.site import Host
from xce.state.tables import State


class Spread:
    def __init__(self, state: State) -> None:
        self._state = state
        self._planned: dict[int, Counter[str]] = {}  # By service and host: starts less ends.
        self._totals: dict[int, dict[str, Counter[str | None]]] = {}  # By service, label, value.
        self._awaited: dict[int, list[tuple[int, Host]]] = {}  # By service: jobs and their places.

    def count(self, service: int, name: str, sign: int) -> None:
        self._planned.setdefault(service, Counter())[name] += sign
        for label, totals in self._totals.get(service, {}).items():
            totals[label_of(self._state.site.hosts[name], label)] += sign

    def keep_place(self, service: int, job_id: int, host: Host) -> None:
        """For an instance that holds a place there, or waits for its victims."""
        if service:
            self._awaited.setdefault(service, []).append((job_id, host))

    def forget_places(self) -> None:
        self._awaited = {}

    def beside(self, service: int, host: Host, label: str) -> int:
        by_label = self._totals.setdefault(service, {})
        if label not in by_label:
            totals = by_label[label] = Counter()
            for counts in (self._state.jobs.placed_for.get(service), self._planned.get(service)):
                for name, count in counts.items() if counts else ():
                    totals[label_of(self._state.site.hosts[name], label)] += count
        return by_label[label][label_of(host, label)]

    def awaited_beside(self, service: int, host: Host, label: str) -> list[int]:
        value, places = label_of(host, label), self._awaited.get(service, ())
        return [job_id for job_id, place in places if label_of(place, label) == value]
