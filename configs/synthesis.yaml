# Grammatical Evolution of small Python functions. The generated code runs with your privileges.
# A run is a success on unseen inputs if `test_success` is 1.
runs: 30

problem:
  type: custom
  takes: text
  fitness: plugins/synthesis.py:compute_case_errors
  test_fitness: plugins/synthesis.py:compute_test_error   # 1,000 other cases
  case_count: 100
  goal: 0
  deterministic: true
  timeout: 2

representation:
  type: ge
  grammar: grammars/synthesis.bnf
  max_depth: 10
  initialisation: pi_grow
  mutation: subtree
  crossover: subtree

search:
  type: generational
  population: 500
  selection: {type: lexicase, downsample_rate: 10%}

stop:
  generations: 50

variants:
  count_odds: {problem.fitness.task: count_odds, problem.test_fitness.task: count_odds}
  last_index_of_zero: {problem.fitness.task: last_index_of_zero, problem.test_fitness.task: last_index_of_zero}
  smallest: {problem.fitness.task: smallest, problem.test_fitness.task: smallest}
