"""The numbers behind `--metrics`: kept on the engine's thread, read by a scrape on another."""

import threading
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric


class Family(NamedTuple):
    help: str
    labels: tuple[str, ...] = ()
    is_gauge: bool = False
    # The upper bounds of a histogram's buckets.
    buckets: tuple[float, ...] = ()
    # Amounts are kept in whole small units, so that a long sum stays exact, and divided by this when read.
    scale: int = 1


class Figures:
    """A Prometheus collector. A series exists from when it is first set, and a family with none is left out."""

    def __init__(self, prefix: str, families: dict[str, Family]) -> None:
        # Held around each group of changes, so that a scrape never sees half of one.
        self.lock = threading.Lock()
        # While set, only these families are served.
        self.only: tuple[str, ...] | None = None
        self._prefix, self._families = prefix, families
        self._values: defaultdict[str, dict[tuple[str, ...], float]] = defaultdict(dict)
        self._buckets: defaultdict[tuple[str, tuple[str, ...]], Counter[int]] = defaultdict(Counter)

    def add(self, name: str, amount: float, *labels: str) -> None:
        if amount:
            series = self._values[name]
            series[labels] = series.get(labels, 0) + amount

    def set(self, name: str, value: float, *labels: str) -> None:
        """Zero makes no new series, but one that exists falls to it."""
        if value or labels in self._values[name] or (not labels and self._families[name].is_gauge):
            self._values[name][labels] = value

    def raise_to(self, name: str, value: float, *labels: str) -> None:
        """Prometheus takes any fall of a counter as a reset."""
        self.set(name, max(value, self._values[name].get(labels, 0)), *labels)

    def raise_buckets(self, name: str, counts: Counter[int], total: float, *labels: str) -> None:
        self._buckets[name, labels] |= counts
        self._values[name][labels] = max(total, self._values[name].get(labels, 0))

    def observe(self, name: str, value: float, *labels: str) -> None:
        series = self._values[name]
        series[labels] = series.get(labels, 0) + value
        self._buckets[name, labels][bisect_left(self._families[name].buckets, value)] += 1

    def collect(self) -> list[Metric]:
        with self.lock:
            return list(self._metrics())

    def _metrics(self) -> Iterator[Metric]:
        for name, family in self._families.items():
            series = sorted(self._values[name].items())
            if not series or (self.only is not None and name not in self.only):
                continue
            if family.buckets:
                histogram = HistogramMetricFamily(self._prefix + name, family.help, labels=family.labels)
                for labels, total in series:
                    histogram.add_metric(labels, list(self._cumulative(name, labels)), total)
                yield histogram
            else:
                kind = GaugeMetricFamily if family.is_gauge else CounterMetricFamily
                metric = kind(self._prefix + name, family.help, labels=family.labels)
                for labels, value in series:
                    metric.add_metric(labels, value / family.scale)
                yield metric

    def _cumulative(self, name: str, labels: tuple[str, ...]) -> Iterator[tuple[str, float]]:
        so_far = 0
        for index, bound in enumerate((*map(str, map(float, self._families[name].buckets)), "+Inf")):
            so_far += self._buckets[name, labels][index]
            yield bound, so_far
