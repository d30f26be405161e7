# The CGP paper's text gives λ = 4, though every effort in its tables uses a population of 10.
extends: ../santafe_tables.yaml

search:
  offspring: 4
