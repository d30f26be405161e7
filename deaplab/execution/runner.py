"""Executes a study: planning, dispatch, and the final outputs."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import chdir, closing, nullcontext, suppress
from functools import partial
from pathlib import Path

from deaplab.errors import StudyError, resolve_for_block
from deaplab.execution import terminal
from deaplab.execution.cores import count_allowed_cores
from deaplab.execution.local import ProcessPool, SerialExecutor
from deaplab.execution.memory import fit_worker_count
from deaplab.execution.plan import Plan, get_output_directory, make_plan
from deaplab.execution.progress import ProgressTracker, display_progress
from deaplab.execution.schedule import Pool, Schedule
from deaplab.execution.signals import CancellationToken, limit_time, start_watchdog
from deaplab.execution.terminal import format_count, print_status
from deaplab.execution.worker import Worker
from deaplab.results.files import write_independently
from deaplab.results.generated_files import REPORT_PAGE
from deaplab.results.result_directory import ResultDirectory, open_result_directory
from deaplab.results.status import get_variant_status
from gp_base.errors import InputError
lazy from deaplab.execution.scoop_backend.pool import ScoopPool
lazy from deaplab.study import Study

_TABLE_SECONDS_WHEN_STOPPING = 0.9


def run_study(
    study: Study,
    out: str | Path | None = None,
    workers: int | None = None,
    *,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
    pool: ScoopPool | None = None,
    show_progress: bool = True,
) -> Path:
    """Execute the pending runs of `study`, and return the result directory.

    The runs execute in `pool` if given, otherwise locally. `deaplab.run` describes the other parameters.
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers {workers}: must be at least 1")
    display_path = get_output_directory(study, out)
    # A plugin may change the working directory: use an absolute path meanwhile, and restore the caller's afterwards.
    with resolve_for_block(display_path) as directory, chdir(os.curdir):
        _execute_study(study, directory, display_path, workers, shard, overwrite, pool, show_progress)
    return display_path


def _execute_study(
    study: Study,
    directory: Path,
    display_path: Path,
    workers: int | None,
    shard: tuple[int, int],
    overwrite: bool,
    pool: ScoopPool | None,
    show_progress: bool,
) -> None:
    cancellation = CancellationToken()
    worker = Worker(cancellation)
    plan = make_plan(study, directory, worker, shard, overwrite)
    schedule = Schedule(plan.pending)
    size = _choose_pool_size(plan, schedule.run_count, workers, pool)
    if worker.has_slow_fitness and not pool and size == schedule.run_count > 0:
        size = workers or count_allowed_cores()  # the workers without a run execute fitness calls

    def start_pool() -> Pool:
        started_pool: Pool = pool or (SerialExecutor(worker) if size == 1 else ProcessPool(worker, size))
        if worker.has_slow_fitness:
            schedule.preload_experiment(started_pool)
        return started_pool

    with open_result_directory(directory) as result_directory:
        result_directory.initialise_study(study.name, study.config, plan.variants, overwrite)
        if show_progress:
            _print_plan(study.name, plan, schedule.run_count, size)
        try:
            if schedule.run_count:
                is_serial = size == 1 and not pool
                _execute_schedule(schedule, plan, start_pool, cancellation, is_serial, show_progress)
        except InputError, StudyError:
            if not cancellation:  # a signal to the whole process group may reach a worker first
                _write_partial_tables(result_directory)
                raise
        if cancellation:
            _write_partial_tables(result_directory)
            print_status(
                f"Stopped with {schedule.done_count:,} of {format_count(schedule.run_count, 'run')} done;"
                " the same command resumes."
            )
            signal.raise_signal(cancellation.signal)  # delivered to the previous handler
            raise StudyError(f"{directory}: interrupted")
        writes_tables = shard[1] == 1 or not result_directory.can_skip_tables()
        complete = writes_tables and write_outputs(result_directory, study.report, display_path, show_progress)
    if schedule.failed_count:
        statuses = [get_variant_status(directory, variant) for variant in plan.variants]
        terminal.show_failures(directory, statuses, display_path)
        raise StudyError(
            f"{directory}: {format_count(schedule.failed_count, 'run')} failed; the same command retries them"
        )
    if shard[1] == 1 and not complete:
        raise StudyError(f"{directory}: another process modified the directory; run the command again")


def _choose_pool_size(plan: Plan, run_count: int, workers: int | None, pool: ScoopPool | None) -> int:
    """Return the number of concurrent runs. A default is reduced to fit in memory, unless workers span hosts."""
    if pool is None:
        return fit_worker_count(
            plan.pending, min(workers or count_allowed_cores(), run_count), can_reduce=workers is None
        )
    local_count = min(pool.local_size, run_count)
    can_reduce = workers is None and pool.local_size == pool.size
    if (fitting_count := fit_worker_count(plan.pending, local_count, can_reduce=can_reduce)) < local_count:
        pool.size = fitting_count
    return pool.size


def write_outputs(
    result_directory: ResultDirectory, report: bool, display_path: Path | None = None, show_summary: bool = True
) -> bool:
    """Write the tables, print the summary, and return whether the study is complete.

    Args:
        result_directory: The destination. A write error is raised only after all other outputs were attempted.
        report: Whether to generate the report if the study is complete.
        display_path: The name of the directory in messages; by default its path.
        show_summary: Whether to print the summary and the paths.
    """
    display_path = display_path or result_directory.directory

    def write_summary_and_report() -> None:
        if show_summary:
            terminal.show_summary(tables)
            print_status(f"Results: {display_path}")
        if report and tables.complete:
            report_directory = result_directory.write_report(tables)
            if show_summary:
                print_status(f"Report: {display_path / report_directory.name / REPORT_PAGE}")

    with result_directory.lock_tables() as tables:
        write_independently([partial(result_directory.write_tables, tables), write_summary_and_report])
    return tables.complete


def _print_plan(name: str, plan: Plan, pending_count: int, workers: int) -> None:
    work = "nothing to do"
    if pending_count:
        work = f"{format_count(pending_count, 'run')} to do with {format_count(workers, 'worker')}"
    previous_counts = {"done before": plan.finished_count, "to resume from a checkpoint": plan.checkpoint_count}
    print_status(f"{name}: {work}" + "".join(f"; {runs:,} {label}" for label, runs in previous_counts.items() if runs))
    if plan.excluded_count:
        print_status(
            f"Kept, but excluded from the tables: {format_count(plan.excluded_count, 'run')} no longer in the config."
        )


def _execute_schedule(
    schedule: Schedule,
    plan: Plan,
    start_pool: Callable[[], Pool],
    cancellation: CancellationToken,
    is_serial: bool,
    show_progress: bool,
) -> None:
    start_time = time.monotonic()
    with (
        start_watchdog() if is_serial else nullcontext(),
        cancellation.handle_signals(raise_on_timeout=is_serial),
        closing(ProgressTracker(start_pool(), schedule, plan.variants)) as pool,
        display_progress(pool) if show_progress else nullcontext(lambda: None) as update_display,
    ):
        schedule.dispatch_batches(pool, cancellation, update_display)
    if show_progress and not cancellation:
        print_status(f"{format_count(schedule.done_count, 'run')} done in {time.monotonic() - start_time:.1f} s")


def _write_partial_tables(result_directory: ResultDirectory) -> None:
    """Write the tables of the finished runs, ignoring a timeout or I/O error: the records can regenerate them."""
    with suppress(StudyError), limit_time(_TABLE_SECONDS_WHEN_STOPPING), result_directory.lock_tables() as tables:
        result_directory.write_tables(tables)
