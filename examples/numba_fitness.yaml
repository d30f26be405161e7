# A fitness compiled with Numba: steer a cart back to the origin. The whole run stays in compiled code.
runs: 10

problem:
  type: custom
  fitness: numba_fitness.py:distance_from_rest
  inputs: [position, speed]
  outputs: [force]
  deterministic: true

representation:
  type: cgp
  columns: 30
  evolved_constants: 2

stop:
  evaluations: 20,000
