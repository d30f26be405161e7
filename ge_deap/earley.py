"""An Earley parser that finds one derivation of a text, for any context-free grammar. Each character is a token.

Only the first derivation of each item is kept, and items that differ only in their length are deduplicated together
as a bit set. Parsing therefore takes a quadratic number of steps at most, where a parse forest would be cubic.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ge_deap.grammar import Production
from gp_base.errors import InputError

MAX_PARSER_STEPS = 3_000_000

type _Item = tuple[int, int, _Children]  # a state, the number of characters that it has matched, and its children
type _Children = tuple[_Item, _Children] | None  # a linked list of completed items, from right to left


class StepLimitError(InputError):
    """Parsing needs more than MAX_PARSER_STEPS steps."""


@dataclass(slots=True)
class _ItemGroup:
    """The items of one state at one position. `length_bits` has a bit for each key of `children_by_length`."""

    length_bits: int = 0
    children_by_length: dict[int, _Children] = field(default_factory=dict)


type _WaitingItems = dict[int, dict[int, _ItemGroup]]  # by the rule that they expect next, and then by state


class EarleyParser:
    """A parser for `rules`, whose terminals are single characters. `source` names the grammar in error messages.

    A state is the index of a position within a production, and `state + 1` is the position after its next symbol.
    """

    def __init__(self, rules: Sequence[Sequence[Production]], source: str) -> None:
        self._source = source
        self._step_count = 0
        self._initial_items: list[list[_Item]] = [[] for _ in rules]
        self._next_symbols: list[int | str | None] = []
        self._productions: list[tuple[int, int]] = []
        for rule, productions in enumerate(rules):
            for choice, production in enumerate(productions):
                self._initial_items[rule].append((len(self._next_symbols), 0, None))
                self._next_symbols += [*production, None]
                self._productions += [(rule, choice)] * (len(production) + 1)

    def find_derivation(self, text: str) -> list[tuple[int, int]]:
        """Return the rule and production index of each step in a leftmost derivation of `text`, or raise InputError."""
        self._step_count = 0
        chart: list[_WaitingItems] = []
        items = list(self._initial_items[0])
        for position, character in enumerate([*text, ""]):
            chart.append({} if chart else {0: defaultdict(_ItemGroup)})  # The start rule is already predicted.
            items, completed = self._process_position(items, chart, character)
            if character and not items:
                raise self._make_mismatch_error(f"no production matches at {text[position:][:30]!r}")
        if (0, len(text)) not in completed:
            raise self._make_mismatch_error("it is incomplete")
        derivation = []
        stack = [completed[0, len(text)]]
        while stack:
            self._count_steps(1)  # A derivation of the empty string can be exponential in the number of rules.
            state, _, children = stack.pop()
            derivation.append(self._productions[state])
            while children:
                child, children = children
                stack.append(child)
        return derivation

    def _process_position(
        self, items: list[_Item], chart: list[_WaitingItems], character: str
    ) -> tuple[list[_Item], dict[tuple[int, int], _Item]]:
        """Predict and complete from `items`, filling `chart[-1]`.

        Returns the items that scanned `character`, and the completed items by rule and length.
        """
        waiting = chart[-1]
        scanned: list[_Item] = []
        completed: dict[tuple[int, int], _Item] = {}
        seen_length_bits: dict[int, int] = defaultdict(int)

        def advance_group(state: int, group: _ItemGroup, child: _Item) -> None:
            child_length = child[1]
            new_bits = (group.length_bits << child_length) & ~seen_length_bits[state]
            seen_length_bits[state] |= new_bits
            while new_bits:
                length = new_bits.bit_length() - 1
                new_bits ^= 1 << length
                items.append((state + 1, length, (child, group.children_by_length[length - child_length])))

        for item in items:  # The list grows during the loop.
            self._count_steps(1)
            state, length, children = item
            symbol = self._next_symbols[state]
            if symbol == character:
                scanned.append((state + 1, length + 1, children))
            elif isinstance(symbol, int):
                if symbol not in waiting:
                    waiting[symbol] = defaultdict(_ItemGroup)
                    items += self._initial_items[symbol]
                group = waiting[symbol][state]
                group.length_bits |= 1 << length
                group.children_by_length[length] = children
                if empty_child := completed.get((symbol, 0)):
                    advance_group(state, group, empty_child)
            elif symbol is None:
                rule, _ = self._productions[state]
                if completed.setdefault((rule, length), item) is item:
                    parents = chart[-1 - length][rule]
                    self._count_steps(len(parents))
                    for parent_state, group in parents.items():
                        advance_group(parent_state, group, item)
        return scanned, completed

    def _count_steps(self, count: int) -> None:
        self._step_count += count
        if self._step_count > MAX_PARSER_STEPS:
            raise StepLimitError(
                f"parsing the program with {self._source} exceeds the limit of {MAX_PARSER_STEPS:,} steps;"
                " shorten the program, or remove ambiguity and right recursion from the grammar"
            )

    def _make_mismatch_error(self, detail: str) -> InputError:
        return InputError(f"{self._source} does not derive the program: {detail}")
