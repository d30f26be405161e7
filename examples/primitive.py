"""The primitives of primitive.yaml. Each takes one to three numbers, and programs call it by its name here."""

import math

from numba import njit


@njit  # as fast as a built-in function
def bell(x):
    return math.exp(-x * x)


def ramp(x):  # plain Python works too, with a call for each row
    return max(x, 0.0)
