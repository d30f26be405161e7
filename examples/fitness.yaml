# A fitness of your own: find the resistance of two resistors in parallel.
runs: 10

problem:
  type: custom
  fitness: fitness.py:relative_error
  inputs: [a, b]
  goal: 1.0e-9          # a run that gets this low is solved
  deterministic: true   # a program always scores the same, so a known fitness is reused

representation:
  type: cgp
  columns: 100
  functions: [add, sub, mul, div]

stop:
  evaluations: 50,000
