# Miller and Thomson (2000), Table 2: only a strictly better child replaces the parent.
# It solves fewer runs than neutral search, but far more than the paper reports.
extends: santafe_neutral.yaml

search:
  neutral: false
