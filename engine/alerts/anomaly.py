"""A task's error rate leaves the baseline that it has shown so far."""

import math
from collections import deque

from agenteye.engine.alerts.alert import Evidence
from agenteye.engine.alerts.book import AlertBook
from agenteye.engine.alerts.causes import cause_of
from agenteye.engine.alerts.rule import Rule
from agenteye.engine.history.task import Task
from agenteye.engine.model import Note, Span
from agenteye.engine.pipeline import Engine

MIN_ERRORS = 5
# The log-likelihood ratio of "the rate changed" to "it did not" that is asked for after a hundred outcomes.
_SURPRISE = 8.6
# The baseline forgets slowly, so that it follows a drift.
_MEMORY = 2000


def _surprise(errors: float, outcomes: float, other_errors: float, other_outcomes: float) -> float:
    def likelihood(hits: float, total: float) -> float:
        return sum(part * math.log(part / total) for part in (hits, total - hits) if part > 1e-9)

    together = likelihood(errors + other_errors, outcomes + other_outcomes)
    return likelihood(errors, outcomes) + likelihood(other_errors, other_outcomes) - together


def _bar(errors: float, outcomes: float) -> float:
    """A longer history gives chance more tries, and so does a baseline with more errors in it."""
    return _SURPRISE + math.log(max(outcomes / 100, 1)) + min(20 * errors / outcomes, 5)


class AnomalyRule(Rule):
    def __init__(self, engine: Engine, book: AlertBook, task: Task) -> None:
        super().__init__(engine, book, task)
        # The latest outcomes, None for a success. Only one that leaves it in calm times joins the baseline.
        self._window: deque[Evidence | None] = deque()
        self._outcomes = self._errors = 0.0
        self._alert: int | None = None

    def on_call(self, span: Span) -> None:
        if span.kind == "tool" or span.failed:
            self._follow(Evidence(span.end, f"{span.name}: {span.result}", span.id) if span.status == "error" else None)

    def on_line(self, note: Note, call: Span | None) -> None:
        if note.task and note.template and not note.is_failure_of_span:
            failed = note.level in ("error", "fatal")
            self._follow(Evidence(note.at, note.text.partition("\n")[0][:300], note.span, note.key) if failed else None)

    def _follow(self, error: Evidence | None) -> None:
        self._window.append(error)
        if len(self._window) > self.settings.anomaly_window:
            left = self._window.popleft()
            if self._alert is None:
                kept = 1 - 1 / _MEMORY
                self._outcomes, self._errors = self._outcomes * kept + 1, self._errors * kept + (left is not None)
        if error or self._alert:
            self._judge(error)

    def _judge(self, error: Evidence | None) -> None:
        window = list(self._window)
        failures = [index for index, outcome in enumerate(window) if outcome]
        if self._alert:
            baseline = self._errors / self._outcomes
            if len(failures) / len(window) < baseline + self.settings.anomaly_rise / 2 and not any(window[-20:]):
                self.book.resolve(self._alert)
                self._alert = None
                self._window.clear()  # what is left of the burst must not join the baseline
            elif error:
                self._raise([error], len(failures) / len(window))
            return
        # Each failure may be where the change began; what came before it is then baseline too.
        for before, onset in enumerate(failures[: 1 - MIN_ERRORS]):
            errors, outcomes = len(failures) - before, len(window) - onset
            calm_errors, calm = self._errors + before, self._outcomes + onset
            risen = (
                calm >= self.settings.anomaly_baseline
                and errors / outcomes >= calm_errors / calm + self.settings.anomaly_rise
            )
            if risen and _surprise(errors, outcomes, calm_errors, calm) >= _bar(calm_errors, calm):
                self._outcomes, self._errors, self._window = calm, calm_errors, deque(window[onset:])
                self._raise([item for item in self._window if item], errors / outcomes)
                return

    def _raise(self, errors: list[Evidence], share: float) -> None:
        baseline, at = self._errors / self._outcomes, errors[0].at or 0
        alert = self.book.get(self._alert) or self.book.begin("anomaly", self.task.id, "", at, at)
        self._alert = alert.key
        for error in errors:
            alert.add(error)
        alert.count += len(errors)
        alert.cause = alert.cause or cause_of(errors[-1].text)
        # A tripling to 17% is 0.7; 2% to 30% is over 0.8.
        severity = 0.55 + (share - baseline) + 0.05 * (share > 10 * baseline)
        if severity >= alert.severity:
            alert.severity, alert.message = severity, f"error rate rose from {baseline:.0%} to {share:.0%}"
        self.publish(alert)
