"""The metrics of what is hard to bring about in a real cluster."""

from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.monitoring.samples import degraded, worker
from xce.api.claims import Claims, HeldCpus
from xce.api.metric_lending import Lending
from xce.api.metric_site import Site
from xce.api.metrics import render
from xce.client.core.survey import Sighting
from xce.client.health import summarise
from xce.client.operations.services import service_views
from xce.client.operations.site import worker_views
from xce.model.messages import ListWorkers, WorkerPage
from xce.model.monitor_messages import Spread, Vitals
from xce.model.service_messages import ListServices, ServicePage
from xce.model.site_messages import Sharing
from xce.model.views import LimitView
from xce.model.workers import WorkerState


def rendered(sightings, workers=(), limits=()):
    lending = Lending(Claims(HeldCpus(*[0] * 7), 0, 0, 0), Counter(), ())
    site = Site(tuple(workers), (), Sharing((), (), tuple(limits), ()), (), lending)
    return render(sightings, summarise(sightings, 0), site).decode()


def test_lag_skew_and_histograms_are_in_base_units():
    spread = Spread((500, 1_000_000), (2, 3, 1), 4_500_000)
    lines = rendered(degraded(answer=Vitals(0, 0, 0, 0, 0, 1500, *[spread] * 5))).splitlines()
    assert {
        'xce_controller_up{controller="c3"} 0.0',
        'xce_controller_lag_entries{controller="c1"} 0.0',
        'xce_controller_lag_entries{controller="c2"} 30.0',
        'xce_controller_clock_skew_seconds{controller="c2"} -2.5',
        'xce_controller_cpu_seconds_total{controller="c1"} 1.5',
        'xce_controller_sync_duration_seconds_bucket{controller="c1",le="0.0005"} 2.0',
        'xce_controller_sync_duration_seconds_bucket{controller="c1",le="1.0"} 5.0',
        'xce_controller_sync_duration_seconds_bucket{controller="c1",le="+Inf"} 6.0',
        'xce_controller_sync_duration_seconds_sum{controller="c1"} 4.5',
    } <= set(lines)


def test_a_silent_worker_has_no_readings_and_another_has_13_series():
    text = rendered(degraded(), [worker(1), worker(2, WorkerState.UNAVAILABLE)])
    assert (text.count('"node0001"'), text.count('"node0002"')) == (13, 2)
    assert {
        "xce_cpus 8.0",
        'xce_worker_state{state="unavailable",worker="node0002"} 1.0',
        'xce_worker_disk_bytes_per_second{worker="node0001"} 2048.0',
        'xce_worker_memory_free_bytes{worker="node0001"} 2.097152e+06',
    } <= set(text.splitlines())


def test_every_page_of_workers_and_services_is_read_once():
    reading = worker_views()
    assert next(reading) == ListWorkers()
    assert reading.send(WorkerPage((worker(1),), next="node0001")) == ListWorkers(after="node0001")
    with pytest.raises(StopIteration) as end:
        reading.send(WorkerPage((worker(2),)))
    assert end.value.value == [worker(1), worker(2)]

    reading = service_views()
    assert next(reading) == ListServices()
    assert reading.send(ServicePage(("first",), next="a/b/c")) == ListServices(after="a/b/c")
    with pytest.raises(StopIteration) as end:
        reading.send(ServicePage(("second",)))
    assert end.value.value == ["first", "second"]


def test_label_values_stay_text():
    scope = 'project "} 1\nforged 1\x1b[2J\\ é\udcff'
    text = rendered(degraded(), limits=[LimitView("none", scope, "jobs", 0, 0)])
    families = {family.name: family for family in text_string_to_metric_families(text)}
    (sample,) = families["xce_limit_used_ratio"].samples
    assert sample.labels["scope"] == r'project "} 1\nforged 1\x1b[2J\ é\xff'
    assert sample.value == 1


def test_nothing_is_given_away_when_no_controller_checked_the_token():
    sightings = [Sighting("host1:7301", error="connection refused")]
    text = render(sightings, summarise(sightings, 0), None).decode()
    series = [line for line in text.splitlines() if not line.startswith("#")]
    assert series == ["xce_scrape_complete 0.0", "xce_has_primary 0.0"]
