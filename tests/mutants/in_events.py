"""Bugs in the stream of events."""

from tests.mutants.mutant import Mutant

MUTANTS = [
    Mutant(name, f"xce/{path}", text, replacement, "scenarios/test_events.py")
    for name, path, text, replacement in [
        (
            "gap-is-not-told",
            "controller/core/news.py",
            "return self._after_lsn <= place.lsn <= self._state.lsn",
            "return place.lsn <= self._state.lsn",
        ),
        (
            "entry-is-told-again",
            "controller/core/news.py",
            "skip = place.skip if entry.lsn == place.lsn + 1 else 0",
            "skip = 0",
        ),
        (
            "stream-outlives-a-restore",
            "controller/core/news.py",
            "if self._restores != state.lineage.restores:",
            "if False:",
        ),
        (
            "snapshot-goes-back-in-time",
            "client/core/subscription.py",
            "for each in early if self._is_new(each)",
            "for each in early",
        ),
        (
            "changes-during-a-snapshot-are-lost",
            "client/core/subscription.py",
            "self._lsns.append(page.place.lsn)",
            "self._lsns.append(page.place.lsn); self._place = page.place",
        ),
    ]
]
