# Fagan et al., "Dynamic Ant" (2011): GE while the ant's energy changes every generation.
# The trail is a reconstruction. The paper gives it only as a picture; ours gives every score that the paper prints.
runs: 50
seed: 1

problem:
  type: ant
  trail: dynamic_ant
  energy: [20, 42, 60, 100, 140]   # the levels, in a cycle
  evaluations_per_cycle: 500       # the time at each level: here one generation

representation:
  type: ge
  grammar: grammars/ant.bnf
  wraps: 0                         # the paper does not mention wrapping; GEVA's own ant uses 3
  max_codons: 2000
  initialisation: {type: random, length: 100}
  mutation: {type: integer, rate: 0.02}
  crossover: one_point             # an independent cut anywhere in each parent

search:
  type: generational
  population: 500
  elites: 10%                      # scored again whenever the energy changes
  crossover_rate: 0.9
  selection: {type: tournament, size: 5}

stop:
  evaluations: 100,000             # generations 0 to 199; a dynamic run always spends its budget
