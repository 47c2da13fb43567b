"""All that a controller keeps only for those who watch. None of it is stored."""

from xce.controller.core.meters import Meters
from xce.controller.core.news import NewsFeed
from xce.controller.core.setup import Setup
from xce.controller.core.trends import Trends
from xce.state.tables import State


class Observatory:
    def __init__(self, setup: Setup, state: State, wall_ms: int) -> None:
        self.meters = Meters(setup.instruments, wall_ms)
        self.news = NewsFeed(state)
        self.trends = Trends(self.meters.job_wait)

    def on_applied(self, state: State) -> bool:
        """Return whether subscribers have news."""
        if state.first_started:
            self.trends.on_applied(state)
        return self.news.on_applied()
