# The CGP paper says how many genes are mutated, but not whether they are distinct.
extends: ../santafe_tables.yaml

representation:
  mutation: {repeats: true}
