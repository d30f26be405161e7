# A fitness on the text that a grammar derives: a Python function that adds up n² + 1 for each even n in a list.
runs: 10

problem:
  type: custom
  takes: text
  fitness: text_fitness.py:tests_passed
  maximise: true
  goal: 6
  deterministic: true

representation:
  type: ge
  grammar: text_fitness.bnf
  max_depth: 10

search:
  population: 200

stop:
  generations: 30
