"""Sharing a server's queries among the cores, in batches of those that wait together."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import NamedTuple

from eartune.data_io.errors import EartuneError
from eartune.models.classifier import Classifier
from eartune.search.deployment.scoring import Outcome, Query, Scorer
from eartune.search.executors.workers import open_workers
from eartune.search.messages.progress import say

LARGEST_BATCH = 8
Score = Callable[[Sequence[Query]], list[Outcome]]


class Stopping(EartuneError):
    """The server stopped before it had an answer."""


class _Job(NamedTuple):
    query: Query
    future: Future[Outcome]


class Batcher:
    """A queue of queries, from which each scorer takes its share whenever it is free.

    No query waits for a batch to fill. Batches form only while all the scorers are busy.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[_Job] = deque()
        self._running: dict[int, list[_Job]] = {}
        self._idle: set[int] = set()
        self._scorers = 0
        self._closed = False

    @property
    def scorers(self) -> int:
        """How many scorers are ready for work."""
        return self._scorers

    def submit(self, queries: Sequence[Query]) -> list[Future[Outcome]]:
        """A future for each query. One that is cancelled in time is never scored."""
        jobs = [_Job(query, Future()) for query in queries]
        with self._changed:
            if self._closed:
                raise Stopping("the server is stopping")
            self._waiting.extend(jobs)
            self._changed.notify_all()
        return [job.future for job in jobs]

    def add_scorer(self, score: Score) -> None:
        """Have a new thread score batches with this function. Earlier scorers are preferred."""
        with self._changed:
            number = self._scorers
            self._scorers += 1
        # As a daemon, it cannot hold up the end of the process, however long its clip.
        threading.Thread(target=self._work, args=(number, score), daemon=True).start()

    def close(self) -> None:
        """Fail every query that has no outcome yet, without waiting for the scorers."""
        with self._changed:
            self._closed = True
            unfinished = [*self._waiting, *(job for jobs in self._running.values() for job in jobs)]
            self._changed.notify_all()
        for job in unfinished:
            with suppress(InvalidStateError):
                job.future.set_exception(Stopping("the server is stopping"))

    @property
    def is_closed(self) -> bool:
        return self._closed

    def _work(self, number: int, score: Score) -> None:
        while not self._closed:
            if batch := self._take_batch(number):
                self._score_batch(batch, score)

    def _take_batch(self, number: int) -> list[_Job]:
        def is_its_turn() -> bool:
            return self._closed or (bool(self._waiting) and number == min(self._idle))

        with self._changed:
            self._running.pop(number, None)
            self._idle.add(number)
            self._changed.wait_for(is_its_turn)
            self._idle.remove(number)
            if self._closed:
                return []
            size = min(math.ceil(len(self._waiting) / self._scorers), LARGEST_BATCH)
            jobs = [self._waiting.popleft() for _ in range(size)]
            self._running[number] = [
                job for job in jobs if job.future.set_running_or_notify_cancel()
            ]
            self._changed.notify_all()
            return self._running[number]

    def _score_batch(self, batch: Sequence[_Job], score: Score) -> None:
        # `close` may have failed these futures in the meantime.
        with suppress(InvalidStateError):
            try:
                outcomes = score([job.query for job in batch])
            except Exception as error:
                if len(batch) == 1 or self._closed:
                    batch[0].future.set_exception(error)
                    return
                # One client's row must not fail those of the others.
                for job in batch:
                    self._score_batch([job], score)
                return
            for job, outcome in zip(batch, outcomes, strict=True):
                job.future.set_result(outcome)


@contextmanager
def open_batcher(classifier: Classifier, count: int) -> Iterator[Batcher]:
    """A batcher with `count` scorers: this process, and workers that join when they are ready."""
    scorer = Scorer(classifier)
    scorer.warm_up()
    batcher = Batcher()
    batcher.add_scorer(scorer.score)

    def join(executor: Executor, started: Future[None]) -> None:
        if batcher.is_closed:
            return
        if error := started.exception():
            say(f"Note: the server has one worker fewer, since it could not start: {error}")
        else:
            batcher.add_scorer(partial(_score_on_worker, executor, classifier))

    with ExitStack() as stack:
        for _ in range(count - 1):
            executor = stack.enter_context(open_workers(1)).executor
            executor.submit(_load, classifier).add_done_callback(partial(join, executor))
        stack.callback(batcher.close)
        yield batcher


def _score_on_worker(
    executor: Executor, classifier: Classifier, queries: Sequence[Query]
) -> list[Outcome]:
    outcomes = executor.submit(_score_if_loaded, queries).result()
    if outcomes is None:
        # The worker has died and been replaced by one that lacks the model.
        outcomes = executor.submit(_load_and_score, classifier, queries).result()
    return outcomes


# The rest runs in a worker, which keeps the model between batches.
_worker_scorer: Scorer | None = None


def _load(classifier: Classifier) -> None:
    _load_and_score(classifier, [])


def _load_and_score(classifier: Classifier, queries: Sequence[Query]) -> list[Outcome]:
    global _worker_scorer
    _worker_scorer = Scorer(classifier)
    _worker_scorer.warm_up()
    return _worker_scorer.score(queries)


def _score_if_loaded(queries: Sequence[Query]) -> list[Outcome] | None:
    return None if _worker_scorer is None else _worker_scorer.score(queries)
