"""The settings as a JSON Schema, for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from compass.config.schema import Settings


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> str:
    schema = Settings.model_json_schema(schema_generator=_WithoutTitles)
    schema["properties"]["$schema"] = {"type": "string"}
    header = {"$schema": GenerateJsonSchema.schema_dialect, "title": "Compass settings"}
    return json.dumps(header | schema | header, indent=2) + "\n"
