# The CGP paper says that judging Koza's effort needs "many batches of 100 runs". Here are twenty, at 14% mutation.
extends: ../santafe_neutral.yaml

runs: 2000
