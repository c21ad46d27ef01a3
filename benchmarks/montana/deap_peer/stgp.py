"""What all three problems need on top of DEAP: a tree generator and a search loop."""

import random
import zlib

from deap import base, creator, gp, tools

creator.create("Fitness", base.Fitness, weights=(1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)


class Type(type):
    """cxOnePoint draws from a set of classes; hashing by address would defeat the seed."""

    def __hash__(cls):
        return cls.index


def make_types(names):
    return [Type(name, (), {"index": zlib.crc32(name.encode())}) for name in names.split()]


def make_generator(pset, max_depth):
    """gp.genFull/genGrow raise IndexError on a type with no terminal (Void, Elem, 3x2)."""
    fits = {1: {t: list(pset.terminals[t]) for t in pset.terminals}}
    inner = {1: {t: [] for t in pset.terminals}}
    for d in range(2, max_depth + 1):
        inner[d] = {
            t: [p for p in pset.primitives[t] if all(fits[d - 1][a] for a in p.args)] for t in pset.terminals
        }
        fits[d] = {t: fits[1][t] + inner[d][t] for t in pset.terminals}

    def generate(type_, depth, full):
        while not fits[depth][type_]:
            depth += 1
        out, stack = [], [(type_, depth)]
        while stack:
            t, d = stack.pop()
            node = random.choice((full and inner[d][t]) or fits[d][t])
            out.append(node)
            if node.arity:
                stack.extend((a, d - 1) for a in reversed(node.args))
        return out

    return generate


def build(tree, pset):
    """Apply each primitive to its children: gp.compile without the str()/eval() round trip."""
    stack, context = [], pset.context
    for node in reversed(tree):
        f = context[node.name]
        stack.append(f(*[stack.pop() for _ in node.args]) if node.arity else f)
    return stack[0]


def search(problem):
    """Yields each evaluated tree (eaSimple cannot stop on a solution or a clock)."""
    pset, generate = problem.pset, make_generator(problem.pset, problem.MAX_DEPTH)

    def subtree(pset, type_):
        return generate(type_, random.randint(1, 5), False)

    def breed(pair):
        children = [creator.Individual(p) for p in pair]  # toolbox.clone is a slow deepcopy
        if random.random() < 0.5:
            return [gp.mutUniform(child, subtree, pset)[0] for child in children]
        return gp.cxOnePoint(*children)

    def is_new(tree):
        tree.key = tuple([node.name for node in tree])
        return tree.key not in present

    def evaluate(tree):
        tree.fitness.values = (problem.score(tree),)
        return tree

    population, present = [], set()
    while len(population) < problem.POPULATION:
        tree = creator.Individual(
            generate(pset.ret, random.randint(2, problem.INITIAL_DEPTH), random.random() < 0.5)
        )
        if is_new(tree):
            present.add(tree.key)
            population.append(tree)
            yield evaluate(tree)
    while True:  # no duplicates; a child replaces the worst of 7
        for child in breed(tools.selTournament(population, 2, 7)):
            if child.height < problem.MAX_DEPTH and is_new(child):  # height is the paper's depth - 1
                i = min(
                    random.choices(range(len(population)), k=7), key=lambda i: population[i].fitness.wvalues
                )
                present.remove(population[i].key)
                present.add(child.key)
                population[i] = child
                yield evaluate(child)
