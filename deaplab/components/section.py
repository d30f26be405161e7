"""The base class of every group of settings, and unions of such groups that are selected by `type`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, ClassVar, Self, Union, get_args

from pydantic import BaseModel, Discriminator, Field, Tag, ValidationInfo, model_validator

from deaplab.metrics import Metric
lazy from deaplab.components.variant import VariantSettings
lazy from deaplab.experiment import RecordedRun

PLUGIN_TAG = "plugin"
REQUIRED: Any = ...

type Findings = Iterator[tuple[str, str]]  # pairs of a dotted key and the remainder of a sentence about it


class Trait(StrEnum):
    """A property of a problem or representation on which other components base their defaults and constraints.

    The value is the phrase that docs/config.md prints after a default.
    """

    ACTIONS = "if programs are actions, as on the ant"
    BOOLEAN_VALUES = "if programs are circuits"
    SECONDARY_OBJECTIVE = "with `secondary_objective`"
    SEMANTIC_MUTATION = "with `mutation: semantic`"
    CONTINUOUS_ERRORS = "for regression and classification"
    DATA_FILE = "with `data`"
    CLASS_TARGET = "for classification"
    INACTIVE_GENES = "with an explicit `type: cgp`"
    NEEDS_CROSSOVER = "with GE or trees"
    ADDITIVE_MODEL = "in an additive search"


@dataclass(frozen=True)
class TaggedUnion:
    union: Any

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler.generate_schema(Annotated[self.union, Discriminator(get_tag)])


def declare_setting(default: Any, description: str, **constraints: Any) -> Any:
    """Return the pydantic field of a setting; `constraints` are arguments of `Field`, such as `ge` and `le`."""
    return Field(default, description=description, **constraints)


def add_setting(default: Any, description: str, **constraints: Any) -> Any:
    """Declare a setting in a section that was released without it. `default` must give the released behaviour.

    At that value the setting is left out of a variant's key, so stored studies keep their keys.
    """
    return declare_setting(default, description, json_schema_extra={"neutralDefault": True}, **constraints)


class Section(BaseModel, extra="forbid", defer_build=True):
    """A mapping in the config. Its docstring and field descriptions are printed in docs/config.md."""

    # Defaults that replace a field's own when the variant has a trait. A later entry overrides an earlier one.
    trait_defaults: ClassVar[Mapping[Trait, Mapping[str, Any]]] = {}
    has_exclusive_keys: ClassVar[bool] = False  # if true, an override replaces the mapping instead of merging with it

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, given: Any, info: ValidationInfo) -> Any:
        """Treat null as unset, and fill in the defaults. The validation context is the variant's set of traits."""
        if not isinstance(given, dict):
            return given
        defaults = {name: field.default for name, field in cls.model_fields.items() if isinstance(field.default, dict)}
        for trait, values in cls.trait_defaults.items():
            defaults |= values if trait in (info.context or ()) else {}
        rejects_unknown = cls.model_config["extra"] == "forbid"
        for key, value in given.items():
            default = defaults.get(key)
            if isinstance(value, dict) and isinstance(default, dict) and value.get("type") is None:
                defaults[str(key)] = value | default  # a nested section may omit its default type
            elif value is not None or (rejects_unknown and key not in cls.model_fields):
                defaults[str(key)] = value
        return defaults

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Construct the section from resolved or stored `values` without validation, so without its input files."""
        fields = dict(values)
        for name, members in get_nested_sections(cls).items():
            if isinstance(nested := values.get(name), dict):
                fields[name] = members[get_tag(nested)].from_dict(nested)
            elif isinstance(nested, list):
                fields[name] = [members[get_tag(item)].from_dict(item) for item in nested]
        return cls.model_construct(**fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the settings as plain data."""
        items = sorted(self, key=lambda item: item[0] != "type")
        return {name: _convert_to_plain(value) for name, value in items}

    def get_values(self, *keys: str) -> dict[str, Any]:
        """Return the settings `keys`, to be passed as keyword arguments."""
        return {key: getattr(self, key) for key in keys}

    def iter_sections(self) -> Iterator[Section]:
        """Yield this section and every section nested in it."""
        yield self
        for _, value in self:
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Section):
                    yield from item.iter_sections()

    def derive_values(self, variant: VariantSettings) -> None:
        """Set the values that derive from other settings of `variant`."""

    def find_ineffective(self, variant: VariantSettings) -> Findings:
        """Yield each key that has no effect in `variant`, with the condition. Setting such a key is an error."""
        return iter(())

    def find_conflicts(self, variant: VariantSettings) -> Findings:
        """Yield each key whose value contradicts another setting of `variant`, with the reason."""
        return iter(())

    def attach_to_run(self, run: RecordedRun) -> None:
        """Call `run.add_callback` or `run.add_history_producer` for the new `run`.

        `run` is reused for later run indices without another call, so a callback's state belongs in the struct of the
        search's loop, `run.loop.settings`, or in `run.context.state`. Both are checkpointed, and reset for each run.
        """

    def get_history_columns(self) -> Mapping[str, Metric]:
        """Return the columns that `attach_to_run` adds to the history, for the report's labels."""
        return {}

    def build_record_entries(self, run: RecordedRun) -> dict[str, Any]:
        """Return JSON-compatible entries to add to the record of the finished `run`."""
        return {}


def _convert_to_plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_convert_to_plain, value))
    return value.to_dict() if isinstance(value, Section) else value


def qualify_keys(section_key: str, names: Iterable[str], reason: str) -> Findings:
    """Yield the same `reason` for several `names` of the section at `section_key`."""
    return ((f"{section_key}.{name}", reason) for name in names)


def get_tag(values: Any) -> str | None:
    """Return the tag of the union member that a mapping selects: its `type`, or PLUGIN_TAG for a plugin reference."""
    name = values.get("type") if isinstance(values, dict) else None
    if name is None:
        return None
    return PLUGIN_TAG if isinstance(name, str) and {".", ":"} & set(name) else str(name)


def get_type_name(section: type[Section]) -> str | None:
    """Return the tag of `section` in a union, or None if it has no `type` field."""
    field = section.model_fields.get("type")
    return field and (PLUGIN_TAG if field.is_required() else field.default)


def select_by_type(*sections: type[Section]) -> Any:
    """Return field metadata that validates the field as a discriminated union of `sections`.

    The annotation that it is attached to, their common base class, is what type checkers see.
    """
    return TaggedUnion(Union[tuple(Annotated[each, Tag(str(get_type_name(each)))] for each in sections)])  # noqa: UP007


def iter_annotation(annotation: Any) -> Iterator[Any]:
    """Yield an annotation and, recursively, its type arguments and metadata."""
    yield annotation
    for argument in (annotation.union,) if isinstance(annotation, TaggedUnion) else get_args(annotation):
        yield from iter_annotation(argument)


@cache
def get_nested_sections(section: type[Section]) -> dict[str, dict[str | None, type[Section]]]:
    """Return the sections that each field of `section` can hold, by field name and then by tag."""
    nested: dict[str, dict[str | None, type[Section]]] = {}
    for name, field in section.model_fields.items():
        parts = iter_annotation(field.rebuild_annotation())
        sections = [part for part in parts if isinstance(part, type) and issubclass(part, Section)]
        if sections:  # in a union, the first is the members' base class
            nested[name] = {get_type_name(member): member for member in sections[1:] or sections}
    return nested
