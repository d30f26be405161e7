# A mutation of your own, in Python and in Numba. The keys beside `type` are passed to the function.
extends: santafe_neutral
runs: 10

variants:
  python:
    representation.mutation: {type: own_operator.py:redraw_stretch, length: 12}
  numba:
    representation.mutation: {type: own_operator.py:redraw_stretch_compiled, length: 12}

stop:
  generations: 1000
