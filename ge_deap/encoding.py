"""Encoding a given text as codons, by parsing it with the chromosome's grammar. Whitespace is ignored."""

import random
from collections.abc import Callable, Iterator

from ge_deap.chromosome import CODON_VALUES, Chromosome
from ge_deap.earley import EarleyParser, StepLimitError
from ge_deap.grammar import Grammar, Production
from ge_deap.mapping import derive
from gp_base.errors import InputError
from gp_base.genomes.owner_cache import get_cached_function
from gp_base.programs.printer import FormattedExpression, format_operator
from gp_base.programs.program import Node, Program
from gp_base.programs.reader import read_program

MAX_TEXT_LENGTH = 20_000
TAIL_FRACTION = 0.5  # unused codons after the used ones, which let a mutated derivation terminate

type _NodeFormatter = Callable[[Node, list[FormattedExpression]], FormattedExpression]


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _build_parser(grammar: Grammar) -> EarleyParser:
    def split_terminals(production: Production) -> Production:
        symbols: list[int | str] = []
        for symbol in production:
            if isinstance(symbol, int):
                symbols.append(symbol)
            else:
                symbols += _remove_whitespace(symbol.replace("{::}", "") if grammar.indented else symbol)
        return tuple(symbols)

    return EarleyParser([list(map(split_terminals, productions)) for productions in grammar.rules], grammar.source)


def _mark_blocks(text: str) -> str:
    """Replace the indentation of `text` with the marks `{:` and `:}`; see `Grammar.format_text`."""
    widths = [0]
    pieces = []
    for line in filter(str.strip, text.splitlines()):
        width = len(line) - len(line.lstrip())
        while width < widths[-1]:
            widths.pop()
            pieces.append(":}")
        if width > widths[-1]:
            widths.append(width)
            pieces.append("{:")
        pieces.append(line)
    return "".join(pieces) + ":}" * (len(widths) - 1)


def _parse_choices(text: str, grammar: Grammar) -> list[tuple[int, int]]:
    """Return the rule and production index of each step in a leftmost derivation of `text`."""
    characters = _remove_whitespace(_mark_blocks(text) if grammar.indented else text)
    if len(characters) > MAX_TEXT_LENGTH:
        raise InputError(f"the program has {len(characters):,} characters; the limit for GE is {MAX_TEXT_LENGTH:,}")
    return get_cached_function(grammar, _build_parser)(grammar).find_derivation(characters)


def _encode_sentence(text: str, chromosome: Chromosome) -> list[int]:
    rules = chromosome.rules
    generator = random.Random(0)
    codons = []
    for rule, choice in _parse_choices(text, chromosome.grammar):
        if rules["consumes"][rule]:
            count = int(rules["count"][rule])
            codons.append(generator.randrange(CODON_VALUES // count) * count + choice)
    if len(codons) > chromosome.max_length:
        raise InputError(f"the program needs {len(codons):,} codons; raise representation.max_codons")
    codons += [generator.randrange(CODON_VALUES) for _ in range(1 + int(TAIL_FRACTION * len(codons)))]
    del codons[chromosome.max_length :]
    if derive(codons, chromosome).text is None:
        raise InputError("the program's derivation is too deep or too long; raise representation.max_depth")
    return codons


def _format_call(node: Node, args: list[FormattedExpression]) -> FormattedExpression:
    if node.primitive is None:
        return FormattedExpression(repr(node.value))
    return FormattedExpression(f"{node.primitive.name}({', '.join(arg.text for arg in args)})")


def _format_infix(node: Node, args: list[FormattedExpression]) -> FormattedExpression:
    if node.primitive and node.primitive.operators:
        return format_operator(*node.primitive.operators[0], args)
    return _format_call(node, args)


def _format_parenthesised(node: Node, args: list[FormattedExpression]) -> FormattedExpression:
    if node.primitive and node.primitive.operators and len(args) == 2:
        return FormattedExpression(f"({_format_infix(node, args).text})")
    return _format_call(node, args)


def _format_statement(node: Node, args: list[FormattedExpression]) -> FormattedExpression:
    texts = [f"{arg.text}();" if arg.text.isidentifier() else arg.text for arg in args]
    if node.primitive and node.primitive.name == "if_food":
        return FormattedExpression("if(food_ahead() == 1) {{ {} }} else {{ {} }}".format(*texts))
    return FormattedExpression(" ".join(texts))


def _iter_notations(program: Program) -> Iterator[str]:
    """Yield `program` without definitions, in each notation that grammars commonly use."""
    is_ant = program.language.domain == "ant"
    formatters: list[_NodeFormatter] = [_format_call]
    formatters += [_format_statement] if is_ant else [_format_parenthesised, _format_infix]
    for integer_suffix in ".0", "":
        for format_node in formatters:
            expressions = [FormattedExpression(name) for name in program.language.identifiers]
            for node in program.nodes:
                expression = format_node(node, [expressions[arg] for arg in node.args])
                if node.primitive is None and expression.text.endswith(".0"):
                    expression = FormattedExpression(expression.text.removesuffix(".0") + integer_suffix)
                if len(expression.text) > 2 * MAX_TEXT_LENGTH:
                    return
                expressions.append(expression)
            yield ", ".join(expressions[address].text for address in program.outputs)


def encode_text(text: str, genome: Chromosome) -> list[int]:
    """Return codons from which the chromosome `genome` derives `text`, or raise InputError with the reason.

    The derived text may differ in whitespace. If `text` is a program of the problem's language, it may also differ in
    notation: `x * x + 1` matches `((x * x) + 1.0)` and `add(mul(x, x), 1)`.
    """
    # Validate `text` first: the grammar's parser ignores whitespace, so it would read `1 2` as `12`.
    program = None if genome.language is None else read_program(genome.language, text)
    errors = []
    for sentence in dict.fromkeys([text, *([] if program is None else _iter_notations(program))]):
        try:
            return _encode_sentence(sentence, genome)
        except StepLimitError:
            raise
        except InputError as error:
            errors.append(error)
    raise errors[0]
