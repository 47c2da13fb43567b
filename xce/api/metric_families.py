"""Builds metric families from rows, each of which is its label values and then its value."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from xce.model.monitor_messages import Spread
from xce.model.text import printable

Rows = Iterable[tuple[Sequence[str], float]]

_MICROSECONDS = 1_000_000


def single(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(name, meaning, value)


def gauge(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(GaugeMetricFamily(name, meaning, labels=labels), rows)


def counter(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(CounterMetricFamily(name, meaning, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Rows) -> Metric:
    for values, value in rows:
        # The format escapes newlines and quotes, but not what steers a terminal or is not UTF-8.
        family.add_metric(list(map(printable, values)), value)
    return family


def histogram(
    name: str, meaning: str, labels: Sequence[str], rows: Iterable[tuple[Sequence[str], Spread]]
) -> Metric:
    family = HistogramMetricFamily(name, meaning, labels=labels)
    for values, spread in rows:
        bounds = [_bound(each / _MICROSECONDS) for each in spread.bounds_us]
        buckets = list(zip([*bounds, "+Inf"], accumulate(spread.counts), strict=True))
        family.add_metric(values, buckets, spread.total_us / _MICROSECONDS)
    return family


def _bound(seconds: float) -> str:
    """As Prometheus 3 would rewrite it, so that a query for one bucket suits every version."""
    return str(floatToGoString(seconds))  # type: ignore[no-untyped-call]
