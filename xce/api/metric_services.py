"""The metrics of services and their updates."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric

from xce.api.metric_families import gauge
from xce.model.service_messages import InstanceState, ServiceView
from xce.model.services import NOT_STATED, UpdateState

_LABELS = ("owner", "environment", "service")


def service_families(services: tuple[ServiceView, ...]) -> Iterator[Metric]:
    named = [((view.owner, view.environment, view.name), view) for view in services]
    yield gauge(
        "xce_service_instances",
        "The service's instances in each state.",
        (*_LABELS, "state"),
        (
            ((*name, state.name.lower()), count)
            for name, view in named
            for state, count in zip(InstanceState, view.counts, strict=False)
        ),
    )
    yield gauge(
        "xce_service_wanted_instances",
        "How many instances it should have.",
        _LABELS,
        ((name, view.size) for name, view in named),
    )
    yield gauge(
        "xce_service_minimum_instances",
        "Its minimum, if it states one.",
        _LABELS,
        ((name, view.rules.minimum) for name, view in named if view.rules.minimum != NOT_STATED),
    )
    yield gauge(
        "xce_service_update_state",
        "1, with the state that its latest update is in.",
        (*_LABELS, "state"),
        (((*name, view.update.state.name.lower()), 1) for name, view in named if view.update),
    )
    counts = Counter(view.update.state for view in services if view.update)
    yield gauge(
        "xce_updates",
        "Services whose latest update is in each state.",
        ("state",),
        (((state.name.lower(),), counts[state]) for state in UpdateState),
    )
