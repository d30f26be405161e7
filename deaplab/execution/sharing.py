"""Sharing the fitness calls of a run with idle workers.

The worker that owns the run sends the scheduler a CallRequest, and starts on its first calls. The scheduler sends a
CallBatch to each idle worker and to the owner until no call remains, and then sends the owner a CallReply. A call
without a result, as after an exception or a stop signal, is left to the owner.
"""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

lazy from deaplab.execution.worker import Job
lazy from gp_base.callbacks.generator_states import preserve_generators
lazy from gp_base.evaluation.calls import Call, CallResult

# The bounds of a CallBatch's expected duration.
_MIN_BATCH_SECONDS = 0.005
_MAX_BATCH_SECONDS = 0.25
_BACKOFF_SECONDS = 0.25  # after a request that found no idle worker


class CallRequest(NamedTuple):
    owner: Hashable  # identifies the run
    job: Job
    calls: Sequence[Call]
    seconds_per_call: float

    def get_batch(self, start_index: int, size: int = 0) -> CallBatch:
        """Return up to `size` calls from `start_index`, or more if they would take under _MIN_BATCH_SECONDS."""
        size = max(size, math.ceil(_MIN_BATCH_SECONDS / self.seconds_per_call))
        return CallBatch(self.owner, self.job, start_index, self.calls[start_index : start_index + size])


class CallBatch(NamedTuple):
    owner: Hashable
    job: Job
    start_index: int  # in the request
    calls: Sequence[Call]


class CallBatchResult(NamedTuple):
    owner: Hashable
    start_index: int
    results: list[CallResult]  # empty after an exception
    is_from_owner: bool


class CallReply(NamedTuple):
    results: list[CallResult | None]
    had_idle_workers: bool


class Channel(Protocol):
    """A worker's connection to the scheduler."""

    def send(self, message: CallRequest | CallBatchResult, /) -> None:
        """Send `message` to the scheduler."""

    def recv(self) -> CallBatch | CallReply | None:
        """Wait for the next message. None means that the study is stopping."""


@dataclass
class OpenRequest:
    """The scheduler's state of one request."""

    request: CallRequest
    results: dict[int, CallResult] = field(default_factory=dict)
    active_batch_count: int = 1
    is_owner_idle: bool = False
    had_idle_workers: bool = False

    def __post_init__(self) -> None:
        self.next_index = len(self.request.get_batch(0).calls)

    @property
    def remaining_count(self) -> int:
        return len(self.request.calls) - self.next_index

    def pop_batch(self, worker_count: int) -> CallBatch:
        """Return the next calls. Batches shrink towards the end, so that `worker_count` workers finish together."""
        size = min(self.remaining_count // (2 * worker_count), int(_MAX_BATCH_SECONDS / self.request.seconds_per_call))
        batch = self.request.get_batch(self.next_index, size)
        self.next_index += len(batch.calls)
        self.active_batch_count += 1
        return batch

    def add_results(self, message: CallBatchResult) -> None:
        self.results.update(enumerate(message.results, message.start_index))
        self.active_batch_count -= 1
        self.is_owner_idle |= message.is_from_owner
        self.had_idle_workers |= not message.is_from_owner

    def build_reply(self) -> CallReply:
        return CallReply([self.results.get(index) for index in range(len(self.request.calls))], self.had_idle_workers)


class CallSharer:
    """The owner's side, for run `run` of `job`. `execute_batch` executes the owner's part of the calls."""

    def __init__(
        self, channel: Channel, job: Job, run: int, execute_batch: Callable[[CallBatch], CallBatchResult]
    ) -> None:
        self._channel = channel
        self._job = job
        self._owner = job.key, run
        self._execute_batch = execute_batch
        self._retry_time = 0.0
        self._is_stopping = False

    def share_calls(self, calls: Sequence[Call], seconds_per_call: float) -> list[CallResult | None]:
        """Return the results of `calls`, or an empty list if no other worker is expected to be idle."""
        if self._is_stopping or time.monotonic() + len(calls) * seconds_per_call < self._retry_time:
            return []
        request = CallRequest(self._owner, self._job, calls, seconds_per_call)
        self._channel.send(request)
        message: CallBatch | CallReply | None = request.get_batch(0)
        while isinstance(message, CallBatch):
            with preserve_generators():  # the run's operators draw from them
                self._channel.send(self._execute_batch(message)._replace(is_from_owner=True))
            message = self._channel.recv()
        if message is None:
            self._is_stopping = True
            return []
        if not message.had_idle_workers:
            self._retry_time = time.monotonic() + _BACKOFF_SECONDS
        return message.results
