# Grammatical Evolution on the Santa Fe trail, with the grammar and the parameters of the Dynamic Ant paper.
runs: 50
seed: 1

problem:
  type: ant
  trail: santafe
  energy: 600

representation:
  type: ge
  grammar: grammars/ant.bnf                     # edit it freely: any grammar runs compiled
  wraps: 0
  initialisation: {type: random, length: 100}   # or sensible, pi_grow
  mutation: {type: integer, rate: 0.02}         # or subtree
  crossover: one_point                          # or fixed_one_point, two_point, subtree

search:
  type: generational
  population: 500
  elites: 10%
  crossover_rate: 0.9
  selection: {type: tournament, size: 5}

stop:
  evaluations: 100,000
