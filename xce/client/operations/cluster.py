"""Operations on the cluster as a whole."""

import time

from xce.client.base import BaseClient, monotonic_ms
from xce.client.cluster_results import AppliedConfig, ClusterConfig, ClusterStatus
from xce.client.health import summarise
from xce.client.operations.steps import Operation, SurveyControllers, ask
from xce.client.values import check_text
from xce.model import limits, messages


def call(client: BaseClient, body: object) -> Operation[object]:
    """Send any request record to the primary, and return the body of its answer."""
    return (yield body)


def status(client: BaseClient) -> Operation[ClusterStatus]:
    """What each controller says of itself. It needs no primary, and takes at most 1 s."""
    sightings = yield SurveyControllers()
    return summarise(sightings, time.time_ns() // 1_000_000 - monotonic_ms())


def config(client: BaseClient) -> Operation[ClusterConfig]:
    """The `cluster.toml` in force."""
    answer = yield from ask(messages.ShowConfig(), messages.ConfigText)
    return ClusterConfig(answer.version, answer.checksum, answer.text)


def apply_config(client: BaseClient, text: str) -> Operation[AppliedConfig]:
    """Put the text of a `cluster.toml` in force. A refused one changes nothing."""
    text = check_text(text, "The configuration", limits.CONFIG_BYTES)
    answer = yield from ask(messages.ApplyConfig(text), messages.ConfigApplied)
    return AppliedConfig(answer.version, answer.checksum, answer.changed)
