# Primitives of your own, with CGP and with GE. They join the usual functions unless you list `functions`.
runs: 10

problem:
  type: regression
  formula: x * exp(-x * x) + max(x, 0)
  variables: {x: [-2, 2]}
  points: 30
  primitives: [primitive.py:bell, primitive.py:ramp]

variants:
  cgp: {representation: {type: cgp, columns: 30}}
  ge: {representation: {type: ge}}

stop:
  evaluations: 10,000
