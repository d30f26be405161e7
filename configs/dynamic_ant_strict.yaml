# The Dynamic Ant study on a trail where no ant at all is best at every energy, as the paper intends.
# The most food by step 20 needs the ant to skip the loop, and the most by step 42 needs it to go through.
extends: dynamic_ant.yaml

problem:
  trail: dynamic_ant_strict
