# CGP against GE on the Santa Fe trail, each with its paper's parameters and with random search as a control.
# The problem, the budget and the seeds are shared, so the report's tests compare like with like.
runs: 50
seed: 1

problem: {type: ant, trail: santafe, energy: 600}

stop:
  evaluations: 100,000   # generations would not be fair: they differ in size

variants:
  CGP:
    representation: {type: cgp, columns: 20, mutation: {type: point, rate: 14%}}
    search: {type: one_plus_lambda, offspring: 9}
  GE:
    representation: {type: ge, grammar: grammars/ant.bnf}
    search: {type: generational, population: 500, elites: 10%}
  random CGP:
    representation: {type: cgp, columns: 20}
    search: random_search
  random GE:
    representation: {type: ge, grammar: grammars/ant.bnf}
    search: random_search
