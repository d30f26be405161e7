# Fagan et al., "Dynamic Ant" (2011): ten generations at each energy. The trail is a reconstruction.
extends: dynamic_ant_500.yaml

problem:
  evaluations_per_cycle: 5000
