"""Program synthesis tasks on lists of integers, like those of Helmuth and Spector's benchmark suite.

The generated code is executed with the user's privileges. A timeout is no sandbox: only the grammar limits its actions.
"""

import random
from functools import cache, lru_cache

TRAINING_CASE_COUNT = 100
TEST_CASE_COUNT = 1000
MAX_ERROR = 1000  # also the error of an exception

REFERENCE_SOLUTIONS = {
    "count_odds": lambda numbers: sum(number % 2 for number in numbers),
    "last_index_of_zero": lambda numbers: len(numbers) - 1 - numbers[::-1].index(0),
    "smallest": min,
}


def draw_input(task, rng):
    """Return a list of 1 to 20 integers. Some lists have only positive ones."""
    low = rng.choice([-50, -50, 1])
    numbers = [rng.randint(low, 50) for _ in range(rng.randint(1, 20))]
    for _ in range(rng.randint(1, 3) if task == "last_index_of_zero" else 0):
        numbers[rng.randrange(len(numbers))] = 0
    return tuple(numbers)


@cache
def generate_cases(task):
    """Return the training and the test cases of `task`, as pairs of an input and an output. No input is repeated."""
    rng = random.Random(task)
    outputs = {}
    while len(outputs) < TRAINING_CASE_COUNT + TEST_CASE_COUNT:
        numbers = draw_input(task, rng)
        outputs[numbers] = REFERENCE_SOLUTIONS[task](numbers)
    cases = list(outputs.items())
    return cases[:TRAINING_CASE_COUNT], cases[TRAINING_CASE_COUNT:]


@lru_cache(maxsize=4096)  # a program that survives is evaluated again on each sample of the cases
def compile_solution(source):
    """Return the function that `source` defines."""
    namespace = {}
    exec(source, namespace)
    return namespace["solve"]


def compute_errors(source, cases):
    """Return the absolute error on each of `cases` of the function that `source` defines."""
    solve = compile_solution(source)
    errors = []
    for numbers, expected in cases:
        try:
            errors.append(min(abs(solve(numbers) - expected), MAX_ERROR))
        except ZeroDivisionError:
            errors.append(MAX_ERROR)
    return errors


def compute_case_errors(source, cases, task):
    """Return the errors of `source` on the training cases of `task` whose indices are `cases`."""
    training_cases, _ = generate_cases(task)
    return compute_errors(source, [training_cases[index] for index in cases.tolist()])


def compute_test_error(source, task):
    """Return the total error of `source` on the held-out cases of `task`."""
    _, test_cases = generate_cases(task)
    return sum(compute_errors(source, test_cases))
