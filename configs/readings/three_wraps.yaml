# The Dynamic Ant paper does not mention wrapping. The ant that ships with GEVA, which it used, wraps 3 times.
extends: ../dynamic_ant.yaml

representation:
  wraps: 3
