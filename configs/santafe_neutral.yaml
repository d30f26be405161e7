# Miller and Thomson, "Cartesian Genetic Programming" (2000), Table 1: neutral search on the Santa Fe trail.
# Every setting is described in docs/config.md. To try a change without editing:
#   deaplab run santafe_neutral representation.mutation.rate=20% --out runs/rate20
runs: 100
seed: 1

problem:
  type: ant
  trail: santafe      # or losaltos, or the path of your own trail
  energy: 600         # steps; a move or a turn costs one, and sensing is free

representation:
  type: cgp
  rows: 1
  columns: 20
  levels_back: 20     # raise it with columns, or remove it to reach every column
  functions: [if_food, prog2, prog3]
  mutation:
    type: point
    rate: 14%         # 11 distinct genes of the 81

search:
  type: one_plus_lambda
  offspring: 9        # the paper's efforts all use a population of 10, though its text also says λ = 4
  neutral: true       # an equally fit child replaces the parent

stop:
  generations: 12000  # or sooner, when all the food is eaten
