# A function that is given each run's DEAP toolbox. This one makes every node of a program cost fitness.
extends: santafe_neutral
runs: 10
toolbox: toolbox.py:charge_for_size

stop:
  generations: 1000
