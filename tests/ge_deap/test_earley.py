"""The parser that encodes a given text as codons."""

import random
from itertools import product

import pytest

from ge_deap import Chromosome, earley
from ge_deap.bnf import parse_grammar
from ge_deap.earley import EarleyParser, StepLimitError
from ge_deap.encoding import MAX_TEXT_LENGTH, encode_text
from gp_base.errors import InputError
from gp_base.programs.language import Language

AMBIGUOUS_RULES = [[(0, "+", 0), ("x",)]]


def expand_derivation(rules, steps, expected_rule=0):
    rule, choice = next(steps)
    assert rule == expected_rule
    return "".join(
        symbol if isinstance(symbol, str) else expand_derivation(rules, steps, symbol) for symbol in rules[rule][choice]
    )


def enumerate_sentences(rules, max_length):
    """Return the sentences of rule 0 with at most `max_length` characters, by fixed-point iteration."""
    sentences = [set() for _ in rules]
    previous_count = -1
    while previous_count < (previous_count := sum(map(len, sentences))):
        for rule, productions in enumerate(rules):
            for production in productions:
                parts = [[symbol] if isinstance(symbol, str) else sentences[symbol] for symbol in production]
                sentences[rule] |= {text for text in map("".join, product(*parts)) if len(text) <= max_length}
    return sentences[0]


def test_parser_derives_exactly_the_sentences_of_random_grammars():
    """The grammars include empty productions, cycles and ambiguity."""
    generator = random.Random(0)
    texts = ["".join(characters) for length in range(5) for characters in product("xy", repeat=length)]
    for _ in range(100):
        rules = [
            [tuple(generator.choices([0, 1, 2, "x", "y"], k=generator.randint(0, 3))) for _ in range(3)]
            for _ in range(3)
        ]
        parser = EarleyParser(rules, "g.bnf")
        sentences = enumerate_sentences(rules, max_length=4)
        for text in texts:
            if text in sentences:
                assert expand_derivation(rules, iter(parser.find_derivation(text))) == text
            else:
                with pytest.raises(InputError, match="does not derive"):
                    parser.find_derivation(text)


def test_ambiguous_grammar_allows_the_documented_operand_count():
    assert len(EarleyParser(AMBIGUOUS_RULES, "g.bnf").find_derivation("+".join("x" * 1000))) == 1999


def test_left_recursive_grammar_allows_the_maximum_text_length():
    assert len(EarleyParser([[(0, "x"), ("x",)]], "g.bnf").find_derivation("x" * MAX_TEXT_LENGTH)) == MAX_TEXT_LENGTH


def test_exponential_derivation_of_the_empty_text_is_rejected(monkeypatch):
    monkeypatch.setattr(earley, "MAX_PARSER_STEPS", 1000)
    rules = [[(rule + 1, rule + 1)] for rule in range(12)] + [[()]]
    with pytest.raises(StepLimitError):
        EarleyParser(rules, "g.bnf").find_derivation("")


@pytest.mark.parametrize("operand", ["x", "(x)"], ids=["given text", "other notation"])
def test_encoding_reports_the_step_limit(monkeypatch, operand):
    monkeypatch.setattr(earley, "MAX_PARSER_STEPS", 1000)
    grammar = parse_grammar("<e> ::= <e> + <e> | x", "g.bnf")
    genome = Chromosome(grammar, language=Language("arithmetic", ("x",), ("y",)))
    with pytest.raises(InputError, match=r"g\.bnf exceeds the limit of 1,000 steps"):
        encode_text(" + ".join([operand] * 50), genome)
