"""The declaration of a column of runs.csv or of a run's history."""

from enum import IntEnum
from typing import NamedTuple


class Better(IntEnum):
    """The direction in which a metric improves. The value is the sign of an improvement."""

    LOWER = -1
    NEITHER = 0
    HIGHER = 1


class Metric(NamedTuple):
    """A number that is recorded for each run. The report gives it a table, a figure and tests.

    `train_NAME` and `test_NAME` share the table NAME, and only the second has a figure and tests.
    """

    label: str
    better: Better = Better.NEITHER
    in_summary: bool = False  # whether summary.csv and the terminal show its median
    table: str | None = None  # the file name of a report table that it shares with other metrics
    depends_on_loss: bool = False  # if true, variants with different `problem.loss` are not compared on it
    has_fitness_direction: bool = False  # if true, the report replaces `better` with the direction of the fitness
    is_optional: bool = False  # if true, older records lack it, and the report omits it for a variant that has any
    counts_failures: bool = False  # if true, the terminal warns of a total above 0
