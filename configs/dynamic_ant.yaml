# Fagan et al., "Dynamic Ant" (2011): all four speeds of change, with the same seeds. The trail is a reconstruction.
extends: dynamic_ant_500.yaml

sweep:
  problem.evaluations_per_cycle: [500, 2500, 5000, 10000]   # 1, 5, 10 and 20 generations at each energy
