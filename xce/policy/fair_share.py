"""Whose turn it is, among jobs of equal priority: who has had the least for their weight."""

from collections import Counter
from functools import cached_property

from xce.model.views import ShareView
from xce.state.tables import State

# A running job counts as if it had already run for this part of a half-life. Otherwise all that
# comes free at one moment would go to one user.
LOOKAHEAD = 0.001


class Standings:
    def __init__(self, state: State, now_ms: int) -> None:
        self._site, self._past, self._now_ms = state.site, state.ledger.past, now_ms
        self._rules = state.site.settings.fair_share
        self._weights = {each.name: each.weight for each in self._rules.weights}
        groups = {group.name for group in state.site.settings.user_groups}
        self._groups = [] if self._rules.by_project else [n for n in self._weights if n in groups]
        self._per_millicpu = self._rules.half_life_ms * LOOKAHEAD / 1000
        self._group_of: dict[str, str | None] = {}
        self._use: dict[str, float] = {}

    def score(self, name: str) -> tuple[float, float]:
        """Lower goes first. A group's members compare by the second number."""
        own, group = self._own(name), self.group_of(name) if self._groups else None
        if group is None:
            return own / self._weights.get(name, self._rules.default_weight), own
        return self._group_use[group] / self._weights[group], own

    def charge(self, name: str, millicpus: int) -> None:
        if group := self.group_of(name):
            self._group_use[group] += millicpus * self._per_millicpu
        self._use[name] = self._own(name) + millicpus * self._per_millicpu

    def group_of(self, name: str) -> str | None:
        if name not in self._group_of:
            groups = () if name in self._weights else self._groups
            matching = (each for each in groups if self._site.user_groups.matches(each, name))
            self._group_of[name] = next(matching, None)
        return self._group_of[name]

    def views(self) -> list[ShareView]:
        past: dict[str, float] = dict.fromkeys(self._weights, 0.0)
        running: Counter[str] = Counter()
        for name in self._past.rows:
            holder = self.group_of(name) or name
            past[holder] = past.get(holder, 0.0) + self._past.amount(name, self._now_ms)
            running[holder] += self._past.running.get(name, 0)
        weights = {name: self._weights.get(name, self._rules.default_weight) for name in past}
        scores = {n: (past[n] + running[n] * self._per_millicpu) / weights[n] for n in past}
        return [
            ShareView(name, weights[name], min(int(past[name]), 2**62), running[name], rank)
            for rank, name in enumerate(sorted(past, key=lambda name: (scores[name], name)), 1)
        ]

    def _own(self, name: str) -> float:
        if name not in self._use:
            running = self._past.running.get(name, 0) * self._per_millicpu
            self._use[name] = self._past.amount(name, self._now_ms) + running
        return self._use[name]

    @cached_property
    def _group_use(self) -> dict[str, float]:
        totals = dict.fromkeys(self._groups, 0.0)
        for name in self._past.rows:
            if group := self.group_of(name):
                totals[group] += self._own(name)
        return totals
