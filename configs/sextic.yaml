# Miller and Thomson, "Cartesian Genetic Programming" (2000): symbolic regression of x⁶ − 2x⁴ + x².
runs: 100
seed: 1

problem:
  type: regression
  benchmark: sextic   # 50 points from [−1, 1], drawn afresh for each run
  loss: sum_absolute
  tolerance: 0.01     # the paper does not define success; this is Koza's: every point within 0.01

representation:
  type: cgp
  rows: 1
  columns: 10
  levels_back: 10
  functions: [add, sub, mul, div]   # div gives the numerator when the divisor is zero
  constants: [1.0]
  mutation: {type: probabilistic, rate: 2%}
  crossover: uniform

search:
  type: generational
  population: 10
  elites: 0           # as in the paper; readings/one_elite.yaml tries one
  crossover_rate: 100%
  selection: {type: tournament, size: 2, probability: 0.7}   # the better of two wins 70% of the time

stop:
  generations: 8000
