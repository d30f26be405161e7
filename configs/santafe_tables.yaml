# Miller and Thomson (2000), Tables 1 and 2: both searches at twelve mutation rates, 2,400 runs in all.
extends: santafe_neutral.yaml

variants:
  neutral: {search.neutral: true}
  non-neutral: {search.neutral: false}

# Each variant runs at each rate. Add a rate and run again: only the new work is done.
sweep:
  representation.mutation.rate: [4%, 6%, 8%, 10%, 12%, 14%, 16%, 18%, 20%, 25%, 30%, 40%]
