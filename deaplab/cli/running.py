"""`deaplab run`, `status` and `submit`."""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from gp_base.errors import InputError
lazy from deaplab.execution import runner, slurm
lazy from deaplab.execution.runner import run_study
lazy from deaplab.execution.scoop_backend.pool import ScoopPool
lazy from deaplab.execution.terminal import show_status
lazy from deaplab.results.manifest import read_manifest
lazy from deaplab.results.result_directory import open_result_directory
lazy from deaplab.results.status import get_variant_status
lazy from deaplab.study import load_study

app = typer.Typer()

Config = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or the name of a shipped study.")]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="KEY=VALUE", help="Settings to change, such as runs=30.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The result directory; by default runs/<config name>.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Delete the directory's results first.")]


@app.command()
def run(
    config: Config,
    overrides: Overrides = None,
    out: Out = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="By default, one for each core allowed.")] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run only shard I of N, counting from 0.")] = "0/1",
    overwrite: Overwrite = False,
) -> None:
    """Run a study, or resume it."""
    if not (parts := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", shard)):
        raise InputError(f"--shard {shard}: write it as I/N, such as 0/4 for the first of four")
    pool = None
    if getattr(sys.modules.get("scoop"), "IS_RUNNING", False):
        pool = ScoopPool(workers)
    study = load_study(config, overrides or ())
    run_study(study, out, workers, shard=(int(parts[1]), int(parts[2])), overwrite=overwrite, pool=pool)


@app.command()
def status(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A result directory.")],
    finish: Annotated[
        bool, typer.Option("--finish", help="Also write the tables and, if the study is complete, the report.")
    ] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="With --finish, write only the tables.")] = False,
) -> None:
    """Count done, missing and failed runs. Exits with 0 only when the study is complete."""
    statuses = [get_variant_status(directory, variant) for variant in read_manifest(directory).variants]
    show_status(directory, statuses)
    if finish:
        with open_result_directory(directory) as result_directory:
            runner.write_outputs(result_directory, report=not no_report)
    if any(variant.missing or variant.failed for variant in statuses):
        raise typer.Exit(1)


@app.command()
def submit(
    config: Config,
    overrides: Overrides = None,
    out: Out = None,
    shards: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="Tasks in the job array.")] = 10,
    cpus: Annotated[int, typer.Option(min=1, metavar="N", help="Cores, and so workers, for each task.")] = 1,
    max_concurrent: Annotated[int | None, typer.Option(min=1, metavar="N", help="Limit on concurrent tasks.")] = None,
    time: Annotated[str | None, typer.Option(help="Time limit for each task, such as 2:00:00.")] = None,
    mem: Annotated[str | None, typer.Option(help="Memory for each task, such as 2G.")] = None,
    partition: Annotated[str | None, typer.Option(help="Slurm partition.")] = None,
    account: Annotated[str | None, typer.Option(help="Slurm account.")] = None,
    sbatch: Annotated[list[str] | None, typer.Option(help="Any other option, such as --sbatch=--qos=long.")] = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the job scripts and write nothing.")] = False,
) -> None:
    """Submit a study to Slurm as a job array. Submitting it again does only what is missing."""
    resources = {"time": time, "mem": mem, "partition": partition, "account": account}
    request = slurm.SubmissionRequest(shards, cpus, max_concurrent, resources, sbatch or ())
    slurm.submit_study(load_study(config, overrides or ()), out, request, overwrite=overwrite, dry_run=dry_run)
