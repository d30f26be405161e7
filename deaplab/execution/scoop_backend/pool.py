"""The pool of SCOOP workers. The root submits a batch as a future, and all other messages are relayed by the broker.

A future takes twice as many messages as a relayed batch, which matters for fitness calls. So a worker that has received
a CallBatch stays in that future, and from then on the root addresses it directly.
"""

import os
import pickle
import socket
from collections.abc import Hashable, Iterator
from typing import Any

import scoop
from scoop import _control
from scoop._comm import Shutdown
from scoop._comm.scoopzmq import REPLY
from scoop._types import Future

from deaplab.errors import StudyError
from deaplab.execution.crashes import monitor_plugins
from deaplab.execution.schedule import POLL_SECONDS, WorkerMessage, is_final_message
from deaplab.execution.scoop_backend.supervisor import WORKER_COUNT_VARIABLE
from deaplab.execution.sharing import CallBatch, CallBatchResult, CallReply, CallRequest
from deaplab.execution.signals import CancellationToken
from deaplab.execution.streams import exit_immediately
from deaplab.execution.worker import Batch, BatchResult, Progress, Worker
from deaplab.results.manifest import MANIFEST
from gp_base.errors import InputError

worker = Worker(CancellationToken())


def _send_message(address: bytes, message: Any) -> None:
    _control.execQueue.socket.socket.send_multipart([REPLY, pickle.dumps(message), address])


def _receive_message() -> tuple[bytes, Any] | None:
    """Return the sender's address and the next message, or None after POLL_SECONDS. May raise Shutdown."""
    communicator = _control.execQueue.socket
    ready_sockets = dict(communicator.poller.poll(int(POLL_SECONDS * 1000)))
    if communicator.infoSocket in ready_sockets:
        communicator.pumpInfoSocket()
    if communicator.socket not in ready_sockets:
        return None
    _, content, *_, address = communicator.socket.recv_multipart()
    return address, pickle.loads(content)


class ScoopPool:
    """Polls the broker instead of using SCOOP's wait, so the root executes no batch and resubmits no slow future."""

    def __init__(self, max_workers: int | None) -> None:
        self.size = min(scoop.SIZE, max_workers or scoop.SIZE)
        self.local_size = min(self.size, int(os.environ[WORKER_COUNT_VARIABLE]))  # the workers on this host
        self._direct_addresses: set[bytes] = set()
        self._idle_addresses: list[bytes] = []  # a subset of them
        self._owner_addresses: dict[Hashable, bytes] = {}

    def submit(self, batch: Batch | CallBatch) -> None:
        if self._idle_addresses:
            _send_message(self._idle_addresses.pop(), batch)
        else:
            _control.execQueue.socket.sendFuture(Future(_control.current.id, _serve_batches, batch))

    def send_to_owner(self, owner: Hashable, message: CallBatch | CallReply) -> None:
        _send_message(self._owner_addresses[owner], message)

    def collect(self) -> Iterator[WorkerMessage]:
        try:
            received = _receive_message()
        except Shutdown:
            raise StudyError("a SCOOP worker shut down; run the command again to resume") from None
        if received is None:
            return
        address, message = received
        if isinstance(message, Future):
            _control.delFuture(message)
            if message.exceptionValue:
                raise RuntimeError(f"in a SCOOP worker:\n{message.exceptionTraceback}")
            return
        if isinstance(message, CallRequest):
            self._owner_addresses[message.owner] = address
        elif is_final_message(message) and (isinstance(message, CallBatchResult) or address in self._direct_addresses):
            self._direct_addresses.add(address)
            self._idle_addresses.append(address)
        yield message

    def close(self) -> None:
        """The supervisors terminate the workers when the root exits."""


class _RootChannel:
    """A worker's connection to the root while it executes a future."""

    def send(self, message: WorkerMessage) -> None:
        root_address, _ = _control.current.id
        _send_message(root_address, message)

    def recv(self) -> Any:
        while not worker.cancellation:
            if received := _receive_message():
                return received[1]
        return None


def _serve_batches(batch: Batch | CallBatch) -> None:
    """Execute `batch` and, if it is a CallBatch, every batch that the root sends afterwards."""
    worker.channel = channel = _RootChannel()
    is_direct = isinstance(batch, CallBatch)
    while batch:
        monitor_plugins(batch.job.plugin_files)
        channel.send(worker.execute_calls(batch) if isinstance(batch, CallBatch) else _execute_runs(batch, channel))
        if not is_direct:
            break
        batch = channel.recv()


def _execute_runs(batch: Batch, channel: _RootChannel) -> Progress | BatchResult:
    if not (batch.job.directory / MANIFEST).exists():
        error_message = (
            f"{batch.job.directory}: {socket.gethostname()} cannot access it; --out must be on a shared file system"
        )
        return BatchResult(batch.job.key, error=InputError(error_message))
    with worker.cancellation.handle_signals():
        for message in worker.run_batch(batch):
            if isinstance(message, Progress):
                channel.send(message)
    if worker.cancellation:
        exit_immediately(128 + worker.cancellation.signal)
    return message
