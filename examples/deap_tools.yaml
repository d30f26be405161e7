# DEAP's own operators. The keys beside `type` are their parameters; `low` and `up` are filled in for you.
extends: santafe_ge
runs: 10

representation:
  mutation: {type: deap.tools.mutUniformInt, indpb: 0.02}
  crossover: {type: deap.tools.cxTwoPoint}

search:
  population: 200
  selection: {type: deap.tools.selTournament, tournsize: 5}

stop:
  evaluations: 10,000
