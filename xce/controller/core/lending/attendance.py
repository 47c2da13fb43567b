"""Which sessions this primary hears from, when one has been silent for too long, and how fast each
user's may ask. It is on the monotonic clock, and a new primary gives each its whole timeout."""

from xce.controller.core.admission import BURST_SECONDS
from xce.model.commands import ExpireSessions
from xce.model.errors import Refusal, Status
from xce.model.sessions import RATE_SETTING, Session, SessionId
from xce.policy.tending import Agenda
from xce.state.tables import State

LONGEST_POLL_MS = 5000
CONNECTED_MS = 3 * LONGEST_POLL_MS  # After that much silence it gets nothing new.
EXPIRIES_PER_ENTRY = 20


def poll_ms(session: Session, wait_ms: int) -> int:
    """A poll ends in time for the next to be a heartbeat."""
    return min(wait_ms, session.terms.failover_ms // 3, LONGEST_POLL_MS)


class Attendance:
    def __init__(self, state: State) -> None:
        self.connected: set[int] = set()
        self.has_news = False  # One has come or gone.
        self._state = state
        self._heard: dict[int, int] = {}
        self._agenda: Agenda[int] = Agenda(())
        self._paid_until_us: dict[str, int] = {}

    @property
    def deadline(self) -> int:
        return self._agenda.deadline_ms

    def on_elected(self, now: int) -> None:
        for session_id in self._state.lending.sessions.rows:
            self._heard[session_id] = now
            self._agenda.look_at(session_id, now)

    def on_heard(self, session: Session, now: int) -> None:
        self._heard[session.id] = now
        self._agenda.look_at(session.id, now + min(session.terms.failover_ms, CONNECTED_MS))
        if session.id not in self.connected:
            self.connected.add(session.id)
            self.has_news = True

    def on_closed(self, session_id: int) -> None:
        self._heard.pop(session_id, None)
        self.connected.discard(session_id)
        self.has_news = True

    def expiries(self, now: int) -> ExpireSessions | None:
        expired = []
        for session_id in self._agenda.take_due(now):
            if (session := self._state.lending.sessions.rows.get(session_id)) is None:
                continue
            heard, failover_ms = self._heard.get(session_id, now), session.terms.failover_ms
            if now >= heard + min(failover_ms, CONNECTED_MS) and session_id in self.connected:
                self.connected.remove(session_id)
                self.has_news = True
            if now < heard + failover_ms:
                is_connected = session_id in self.connected
                self._agenda.look_at(
                    session_id,
                    heard + min(failover_ms, CONNECTED_MS if is_connected else failover_ms),
                )
                continue
            expired.append(SessionId(session.id, session.instance))
            if len(expired) >= EXPIRIES_PER_ENTRY:
                break
        return ExpireSessions(tuple(expired)) if expired else None

    def check_rate(self, user: str, now: int) -> Refusal | None:
        settings, groups = self._state.config.settings.sessions, self._state.site.user_groups
        named = (each.weight for each in settings.rates if groups.matches(each.name, user))
        rate = next(named, settings.calls_per_second)
        cost_us = int(1_000_000 / rate)
        rested_us = now * 1000 - max(BURST_SECONDS * 1_000_000, cost_us)
        paid_until_us = max(self._paid_until_us.get(user, rested_us), rested_us) + cost_us
        if paid_until_us > now * 1000:
            problem = (
                f"{user}'s sessions make more than {rate:g} calls a second, which is the limit"
            )
            return Refusal(Status.OVERLOADED, f"{problem} ({RATE_SETTING}): try again shortly")
        self._paid_until_us[user] = paid_until_us
        return None
