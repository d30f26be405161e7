"""The settings as JSON Schema, and as the phrases that error messages and the manual derive from it."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from deaplab.components.section import Section

_BOUND_KEYWORDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
_TYPE_PHRASES = {"integer": "an integer", "number": "a number", "boolean": "true or false", "string": "text"}


class SettingsSchemaGenerator(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> Any:
        # Pydantic keeps its own names for bounds that are applied after a validator.
        return {_BOUND_KEYWORDS.get(key, key): value for key, value in super().generate_inner(schema).items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def describe_field(section: type[Section], name: str) -> str:
    """Return a phrase for the values that a setting accepts, such as "an integer from 1 to 60"."""
    return _describe_schema(section.model_json_schema(schema_generator=SettingsSchemaGenerator)["properties"][name])


def _describe_schema(schema: dict[str, Any]) -> str:
    if "title" in schema:
        return schema["title"]
    if "anyOf" in schema:
        return ", or ".join(_describe_schema(option) for option in schema["anyOf"] if option.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if schema.get("type") == "array":
        return f"a list, each item {_describe_schema(schema['items'])}"
    return _TYPE_PHRASES.get(schema.get("type", ""), "a mapping") + _describe_bounds(schema)


def _describe_bounds(schema: dict[str, Any]) -> str:
    if "maximum" in schema and "minimum" in schema:
        return f" from {schema['minimum']:,} to {schema['maximum']:,}"
    if "exclusiveMaximum" in schema:
        return f" from {schema['minimum']:,} to under {schema['exclusiveMaximum']:,}"
    if "exclusiveMinimum" in schema:
        return f" above {schema['exclusiveMinimum']:,}" + (
            f" and at most {schema['maximum']:,}" if "maximum" in schema else ""
        )
    return f", {schema['minimum']:,} or more" if "minimum" in schema else ""
