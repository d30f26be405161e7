"""Dispatches runs in batches of adaptive size, which amortises messaging for short runs and balances long ones."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import Protocol

from deaplab.execution.sharing import CallBatch, CallBatchResult, CallReply, CallRequest, OpenRequest
from deaplab.execution.signals import CancellationToken
from deaplab.execution.worker import BATCH_SECONDS, Batch, BatchResult, Job, Progress

POLL_SECONDS = 0.1
_RETRY_SECONDS = 0.3

type WorkerMessage = Progress | BatchResult | CallRequest | CallBatchResult


def is_final_message(message: WorkerMessage) -> bool:
    """Return whether the worker that sent `message` is now idle."""
    return isinstance(message, BatchResult) or (isinstance(message, CallBatchResult) and not message.is_from_owner)


class Pool(Protocol):
    size: int

    def submit(self, batch: Batch | CallBatch) -> None:
        """Send `batch` to an idle worker."""

    def send_to_owner(self, owner: Hashable, message: CallBatch | CallReply) -> None:
        """Send `message` to the worker whose CallRequest named `owner`."""

    def collect(self) -> Iterable[WorkerMessage]:
        """Return the workers' messages, waiting up to POLL_SECONDS. Raises StudyError if a worker has died."""

    def close(self) -> None:
        """Stop the workers, allowing a grace period for checkpoints."""


class Schedule:
    def __init__(self, pending: Sequence[Batch]) -> None:
        self._jobs: dict[str, Job] = {batch.job.key: batch.job for batch in pending}
        self._queues = {batch.job.key: deque(batch.runs) for batch in pending}
        self._batch_sizes: dict[str, int] = {}
        self._deferred: deque[tuple[float, str, list[int]]] = deque()  # (retry time, key, runs locked elsewhere)
        self._run_fractions: dict[tuple[str, int], float] = {}
        self._requests: dict[Hashable, OpenRequest] = {}  # by owner
        self._busy_count = 0
        self.run_count = sum(map(len, self._queues.values()))
        self.done_count = 0
        self.failed_count = 0

    @property
    def progress(self) -> float:
        """The number of ended runs, plus the completed fractions of the active ones."""
        return self.done_count + self.failed_count + sum(self._run_fractions.values())

    def dispatch_batches(self, pool: Pool, cancellation: CancellationToken, show_progress: Callable[[], None]) -> None:
        """Keep `pool` busy until all runs end or `cancellation` is set, calling `show_progress` on each poll."""
        while self.done_count + self.failed_count < self.run_count and not cancellation:
            while self._busy_count < pool.size and (batch := self._pop_next_batch(pool.size)):
                pool.submit(batch)
                self._busy_count += 1
            self._dispatch_calls(pool)
            show_progress()
            for message in pool.collect():
                self._busy_count -= is_final_message(message)
                if isinstance(message, Progress):
                    self._run_fractions[message.key, message.run] = message.fraction
                elif isinstance(message, CallRequest):
                    self._requests[message.owner] = OpenRequest(message)
                elif isinstance(message, CallBatchResult):
                    if request := self._requests.get(message.owner):
                        request.add_results(message)
                else:
                    self._handle_batch_result(message)

    def _dispatch_calls(self, pool: Pool) -> None:
        """Send fitness calls to their idle owners and to the workers without a run, and answer complete requests."""
        for owner, request in list(self._requests.items()):
            if request.remaining_count and request.is_owner_idle:
                request.is_owner_idle = False
                pool.send_to_owner(owner, request.pop_batch(pool.size))
            elif not request.active_batch_count:
                pool.send_to_owner(owner, self._requests.pop(owner).build_reply())
        while self._busy_count < pool.size and self._requests:
            request = max(self._requests.values(), key=attrgetter("remaining_count"))
            if not request.remaining_count:
                break
            pool.submit(request.pop_batch(pool.size))
            self._busy_count += 1

    def preload_experiment(self, pool: Pool) -> None:
        """Have the workers that will get no run load the first experiment, so that its fitness calls do not wait."""
        for _ in range(pool.size - self.run_count):
            pool.submit(CallBatch(None, next(iter(self._jobs.values())), 0, ()))
            self._busy_count += 1

    def _pop_next_batch(self, worker_count: int) -> Batch | None:
        if not self._queues and self._deferred and self._deferred[0][0] <= time.monotonic():
            _, key, runs = self._deferred.popleft()
            return Batch(self._jobs[key], runs)
        if not self._queues:
            return None
        key, queue = next(iter(self._queues.items()))
        # Batches shrink towards the end, so that the workers finish together.
        max_size = (self.run_count - self.done_count - self.failed_count) // (2 * worker_count)
        size = max(1, min(self._batch_sizes.get(key, 1), max_size, len(queue)))
        batch = Batch(self._jobs[key], [queue.popleft() for _ in range(size)])
        if not queue:
            del self._queues[key]
        return batch

    def _handle_batch_result(self, result: BatchResult) -> None:
        key = result.key
        self.done_count += len(result.done)
        self.failed_count += len(result.failed)
        for run in result.done + result.failed:
            self._run_fractions.pop((key, run), None)
        if result.error:
            raise result.error
        if result.requeued_runs:
            self._queues.setdefault(key, deque()).extendleft(reversed(result.requeued_runs))
        if result.locked_runs:
            self._deferred.append((time.monotonic() + _RETRY_SECONDS, key, result.locked_runs))
        if result.executed_count:
            self._batch_sizes[key] = int(BATCH_SECONDS * result.executed_count / max(result.seconds, 1e-3))
