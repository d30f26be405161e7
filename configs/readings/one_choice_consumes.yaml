# In PonyGE2 a rule with one production reads a codon; in GEVA, which the Dynamic Ant paper used, it does not.
# The paper's grammar has no such rule, so this changes nothing unless you add one.
extends: ../dynamic_ant.yaml

representation:
  one_choice_consumes: true
