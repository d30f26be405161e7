# The CGP paper replaces the whole population on the sextic. Here the best individual survives.
extends: ../sextic.yaml

search:
  elites: 1
