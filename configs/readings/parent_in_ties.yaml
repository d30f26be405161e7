# The CGP paper promotes a random one of the equally fit, which may or may not include the parent.
extends: ../santafe_tables.yaml

search:
  parent_in_ties: true

variants:
  non-neutral: null   # there the parent wins every tie
