"""A task's error rate leaves the baseline that it has shown so far."""

import math
from collections import deque

from agenteye.engine.alerts.alert import AlertBook, Evidence
from agenteye.engine.alerts.causes import cause_of
from agenteye.engine.alerts.rule import MAX_TRACKED, Rule
from agenteye.engine.bounded import Recent
from agenteye.engine.changes import ChangeSet
from agenteye.engine.model import Span
from agenteye.engine.pipeline import Engine

MIN_ERRORS = 5
# The log-likelihood ratio of "the rate changed" to "it did not" that is asked for after a hundred outcomes.
_SURPRISE = 8.6
# The baseline forgets slowly, so that it follows a drift.
_MEMORY = 2000


class _Rate:
    __slots__ = ("alert", "errors", "outcomes", "window")

    def __init__(self) -> None:
        # The latest outcomes, None for a success. Only one that leaves it in calm times joins the baseline.
        self.window: deque[Evidence | None] = deque()
        self.outcomes = self.errors = 0.0
        self.alert: int | None = None


def _surprise(errors: float, outcomes: float, other_errors: float, other_outcomes: float) -> float:
    def likelihood(hits: float, total: float) -> float:
        return sum(part * math.log(part / total) for part in (hits, total - hits) if part > 1e-9)

    together = likelihood(errors + other_errors, outcomes + other_outcomes)
    return likelihood(errors, outcomes) + likelihood(other_errors, other_outcomes) - together


def _bar(errors: float, outcomes: float) -> float:
    """A longer history gives chance more tries, and so does a baseline with more errors in it."""
    return _SURPRISE + math.log(max(outcomes / 100, 1)) + min(20 * errors / outcomes, 5)


class AnomalyRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook) -> None:
        super().__init__(engine, book)
        self._tasks: Recent[str, _Rate] = Recent(MAX_TRACKED)

    def review(self, news: ChangeSet, finished: list[Span]) -> None:
        outcomes = [
            (
                span.end or 0,
                span.task,
                Evidence(span.end, f"{span.name}: {span.result}", span.id) if span.status == "error" else None,
            )
            for span in finished
            if span.kind == "tool" or span.failed
        ]
        lines = [note for note in news.notes if note.task and note.template and not note.is_failure_of_span]
        for note in lines:
            failed = note.level in ("error", "fatal")
            evidence = Evidence(note.at, note.text.partition("\n")[0][:300], note.span, note.key) if failed else None
            outcomes.append((note.at or 0, note.task or "", evidence))
        for _, task, error in sorted(outcomes, key=lambda outcome: outcome[0]) if lines else outcomes:
            self._follow(task, error, news.origin.live)

    def _follow(self, task: str, error: Evidence | None, live: bool) -> None:
        rate = self._tasks.get(task) or self._tasks.put(task, _Rate())
        rate.window.append(error)
        if len(rate.window) > self.settings.anomaly_window:
            left = rate.window.popleft()
            if rate.alert is None:
                kept = 1 - 1 / _MEMORY
                rate.outcomes, rate.errors = rate.outcomes * kept + 1, rate.errors * kept + (left is not None)
        if error or rate.alert:
            self._tasks.move_to_end(task)
            self._judge(task, rate, error, live)

    def _judge(self, task: str, rate: _Rate, error: Evidence | None, live: bool) -> None:
        window = list(rate.window)
        failures = [index for index, outcome in enumerate(window) if outcome]
        if rate.alert:
            baseline = rate.errors / rate.outcomes
            if len(failures) / len(window) < baseline + self.settings.anomaly_rise / 2 and not any(window[-20:]):
                self.book.resolve(rate.alert)
                rate.alert = None
                rate.window.clear()  # what is left of the burst must not join the baseline
            elif error:
                self._raise(task, rate, [error], len(failures) / len(window), live)
            return
        # Each failure may be where the change began; what came before it is then baseline too.
        for before, onset in enumerate(failures[: 1 - MIN_ERRORS]):
            errors, outcomes = len(failures) - before, len(window) - onset
            calm_errors, calm = rate.errors + before, rate.outcomes + onset
            risen = (
                calm >= self.settings.anomaly_baseline
                and errors / outcomes >= calm_errors / calm + self.settings.anomaly_rise
            )
            if risen and _surprise(errors, outcomes, calm_errors, calm) >= _bar(calm_errors, calm):
                rate.outcomes, rate.errors, rate.window = calm, calm_errors, deque(window[onset:])
                self._raise(task, rate, [item for item in rate.window if item], errors / outcomes, live)
                return

    def _raise(self, task: str, rate: _Rate, errors: list[Evidence], share: float, live: bool) -> None:
        baseline, at = rate.errors / rate.outcomes, errors[0].at or 0
        alert = self.book.get(rate.alert) or self.book.begin("anomaly", task, "", at, at)
        rate.alert = alert.key
        for error in errors:
            alert.add(error)
        alert.count += len(errors)
        alert.cause = alert.cause or cause_of(errors[-1].text)
        # A tripling to 17% is 0.7; 2% to 30% is over 0.8.
        severity = 0.55 + (share - baseline) + 0.05 * (share > 10 * baseline)
        if severity >= alert.severity:
            alert.severity, alert.message = severity, f"error rate rose from {baseline:.0%} to {share:.0%}"
        self.book.publish(alert, live, lingers=True)
