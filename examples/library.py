"""An ordinary DEAP program, with no config: DEAP's eaSimple fits x³ + x with CGP and then with GE."""

import random

import numpy as np
from deap import algorithms, base, tools

import cgp_deap
import ge_deap
from gp_base.problems.custom import CustomProblem
from gp_base.programs.language import Language
from gp_base.rng import Rng

X = np.linspace(-2, 2, 20)


def error(program):
    return np.abs(program(X) - (X**3 + X)).mean()


def cgp_toolbox(genome, rng):
    toolbox = base.Toolbox()
    toolbox.register("individual", cgp_deap.random_individual, genome=genome, rng=rng)
    toolbox.register("mutate", cgp_deap.mutate_point, genome=genome, rng=rng, rate=0.1)
    toolbox.register("mate", cgp_deap.mate_uniform, genome=genome, rng=rng)
    return toolbox


def ge_toolbox(genome, rng):
    toolbox = base.Toolbox()
    toolbox.register("individual", ge_deap.sensible_individual, genome=genome, rng=rng, max_depth=4)
    toolbox.register("mutate", ge_deap.mutate_subtree, genome=genome, rng=rng, max_depth=3)
    toolbox.register("mate", ge_deap.mate_subtree, genome=genome, rng=rng)
    return toolbox


def evolve(package, genome, toolbox, problem):
    toolbox.register("evaluate", package.evaluate, genome=genome, problem=problem)
    toolbox.register("select", tools.selTournament, tournsize=3)
    population, best = tools.initRepeat(list, toolbox.individual, 100), tools.HallOfFame(1)
    algorithms.eaSimple(population, toolbox, cxpb=0.3, mutpb=0.7, ngen=20, halloffame=best, verbose=False)
    print(f"{package.__name__}: error {best[0].fitness.values[0]:.4f}")
    print(package.phenotype(best[0], genome))


if __name__ == "__main__":
    random.seed(1)  # for DEAP's own code
    rng = Rng(1)  # for the operators of cgp_deap and ge_deap
    language = Language("arithmetic", inputs=("x",))
    problem = CustomProblem(error, language, deterministic=True)

    layout = cgp_deap.Layout(language, columns=20, functions=["add", "sub", "mul"])
    evolve(cgp_deap, layout, cgp_toolbox(layout, rng), problem)

    chromosome = ge_deap.Chromosome(ge_deap.parse_grammar("<e> ::= (<e> + <e>) | <e> * <e> | x | 1"), language)
    evolve(ge_deap, chromosome, ge_toolbox(chromosome, rng), problem)
