"""Examples, errors and finishing touches, so that an OpenAPI document reads well and generates a pleasant client.

An answer's example is put together from the `Field(examples=[...])` of its model's fields. A time, a boolean, a
`Literal`, a nested model and a list of those need none. A route that answers with no model uses `answer_example`.
"""

import json
import re
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from typing import Any

from fastapi import Body, FastAPI

from hereabouts_infra.http import errors

Json = dict[str, Any]
Responses = dict[int | str, Json]

_EXAMPLE_TIME = "2026-06-06T18:00:00Z"
_EXAMPLE_FAULT = {"field": "lat", "reason": "Input should be less than or equal to 90"}

# The names that pydantic makes up for a generic model, and for two models that have the same name.
_PAGE_NAME = re.compile(r'(?<=["/])Page_(?P<item>\w+)_(?=")')
_QUALIFIED_NAME = re.compile(r'(?<=["/])\w+__(?P<feature>\w+)__schemas__(?P<model>\w+)(?=")')


def example(value: Any) -> Any:
    """A request body that the explorer fills in."""
    return examples({"example": value})


def examples(by_name: Mapping[str, Any]) -> Any:
    """Request bodies among which the explorer offers a choice."""
    return Body(openapi_examples={name: {"value": value} for name, value in by_name.items()})


def answer_example(value: object, media_type: str = "application/json") -> Responses:
    """The whole example of a route's 200 answer."""
    return {200: {"content": {media_type: {"example": value}}}}


def problems(*statuses: int) -> Responses:
    """Describe the errors that a route can answer with."""
    content = {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": errors.MEANINGS[status], "content": content} for status in statuses}


def finish(api: FastAPI) -> None:
    """Make `api` serve the finished document. It is built when it is first asked for."""
    generate = api.openapi

    @cache
    def finished_document() -> Json:
        text = _with_plain_schema_names(json.dumps(generate()))
        document: Json = json.loads(text, object_hook=_as_typed_map)
        schemas = document["components"]["schemas"]
        _add_problem_schema(schemas)
        for operations in document["paths"].values():
            for operation in operations.values():
                _finish_summary(operation)
                _add_path_examples(operation)
                _add_answer_examples(operation, schemas)
        return document

    api.openapi = finished_document  # type: ignore[method-assign]


def _with_plain_schema_names(document: str) -> str:
    """`Page_Visit_` becomes `VisitPage`, and `app__ties__schemas__Pair` becomes `TiesPair`."""
    document = _PAGE_NAME.sub(lambda name: name["item"] + "Page", document)
    return _QUALIFIED_NAME.sub(lambda name: name["feature"].capitalize() + name["model"], document)


def _as_typed_map(schema: Json) -> Json:
    """Say `patternProperties` in other words, because client generators type its values as unknown."""
    if len(schema.get("patternProperties", ())) == 1:
        pattern, value_schema = schema.pop("patternProperties").popitem()
        schema["additionalProperties"] = value_schema
        schema["propertyNames"] = schema.get("propertyNames", {}) | {"pattern": pattern}
    return schema


def _add_problem_schema(schemas: Json) -> None:
    problem = errors.Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
    schemas.update(problem.pop("$defs"))
    schemas["Problem"] = problem


def _finish_summary(operation: Json) -> None:
    """FastAPI's own summary, "List Visits", becomes "List visits"."""
    if operation["summary"].istitle():
        operation["summary"] = operation["operationId"].replace("_", " ").capitalize()


def _add_path_examples(operation: Json) -> None:
    """The explorer fills in a parameter's own example, but not its schema's."""
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path" and "examples" in parameter["schema"]:
            parameter["example"] = parameter["schema"]["examples"][0]


def _add_answer_examples(operation: Json, schemas: Json) -> None:
    for status, answer in operation["responses"].items():
        for content in answer.get("content", {}).values():
            if int(status) >= HTTPStatus.BAD_REQUEST:
                content["example"] = _example_problem(HTTPStatus(int(status)))
            elif "example" not in content:
                content["example"] = _example_of(content["schema"], schemas)


def _example_problem(status: HTTPStatus) -> Json:
    problem: Json = {"title": status.phrase, "status": status.value, "detail": errors.MEANINGS[status], "errors": []}
    if status == HTTPStatus.UNPROCESSABLE_ENTITY:
        problem["detail"] = f"{_EXAMPLE_FAULT['field']}: {_EXAMPLE_FAULT['reason']}"
        problem["errors"] = [_EXAMPLE_FAULT]
    return errors.Problem.model_validate(problem).model_dump()


def _example_of(schema: Json, schemas: Json) -> object:
    """A value for `schema`. A field that lacks its example shows as `<string>` or the like, which a test refuses."""
    if "examples" in schema:
        return schema["examples"][0]
    if "$ref" in schema:
        model_name = schema["$ref"].rpartition("/")[2]
        return _example_of(schemas[model_name], schemas)
    if "anyOf" in schema:
        return _example_of(schema["anyOf"][0], schemas)
    if "properties" in schema:
        return {name: _example_of(field, schemas) for name, field in schema["properties"].items()}
    if "items" in schema:
        return [_example_of(schema["items"], schemas)]
    if "enum" in schema:
        return schema["enum"][0]
    if "const" in schema:
        return schema["const"]
    if schema.get("format") == "date-time":
        return _EXAMPLE_TIME
    if schema.get("type") == "boolean":
        return True
    return f"<{schema.get('type')}>"
