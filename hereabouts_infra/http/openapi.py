"""Examples, errors and finishing touches, so that an OpenAPI document reads well and generates a pleasant client."""

import json
import re
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from typing import Any

from fastapi import Body, FastAPI

from hereabouts_infra.http import errors

Json = dict[str, Any]

_A_TIME = "2026-06-06T18:00:00Z"
_A_FAULT = {"field": "lat", "reason": "Input should be less than or equal to 90"}
_SHARED_EXAMPLES = {
    **{"accepted": 1, "Rejection": {"index": 1, "reason": "lat: Input should be a finite number"}, "next": None},
    **{"check_health": {"status": "ok"}, "check_readiness": {"status": "ready"}},
    "get_metrics": "# TYPE hereabouts_request_seconds histogram\n",
}


def finish(api: FastAPI, shown: Mapping[str, object]) -> None:
    """`shown` gives a value by the name of a property, path parameter, schema or operation, or `Schema.property`."""
    generate, known = api.openapi, {**_SHARED_EXAMPLES, **shown}

    @cache
    def finished() -> Json:
        text = re.sub(r'(?<=["/])(Page_\w+_|\w+__schemas__\w+)(?=")', _plain_name, json.dumps(generate()))
        document: Json = json.loads(text, object_hook=_as_typed_map)
        schemas = document["components"]["schemas"]
        problem = errors.Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
        schemas.update(problem.pop("$defs"), Problem=problem)
        for methods in document["paths"].values():
            for operation in methods.values():
                _finish_operation(operation, schemas, known)
        return document

    api.openapi = finished  # type: ignore[method-assign]


def _plain_name(found: re.Match[str]) -> str:
    """`Page_Visit_` becomes `VisitPage`, and `app__ties__schemas__Pair` becomes `TiesPair`."""
    if found[0].startswith("Page_"):
        return f"{found[0][5:-1]}Page"
    *_, feature, _, name = found[0].split("__")
    return feature.capitalize() + name


def _as_typed_map(schema: Json) -> Json:
    """Generators type the values of `patternProperties` as unknown."""
    if len(schema.get("patternProperties", ())) == 1:
        [(pattern, values)] = schema.pop("patternProperties").items()
        schema |= {
            "additionalProperties": values,
            "propertyNames": schema.get("propertyNames", {}) | {"pattern": pattern},
        }
    return schema


def _finish_operation(operation: Json, schemas: Json, known: Mapping[str, object]) -> None:
    name = operation["operationId"]
    if operation["summary"].istitle():
        operation["summary"] = name.replace("_", " ").capitalize()
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "path" and "examples" not in parameter:
            parameter["example"] = known.get(parameter["name"])
    for status, answer in operation["responses"].items():
        for content in answer.get("content", {}).values():
            if int(status) >= 400:
                content["example"] = _a_problem(int(status))
            else:
                content["example"] = known[name] if name in known else _example(content["schema"], schemas, known)


def _a_problem(status: int) -> Json:
    detail, faults = ("{field}: {reason}".format(**_A_FAULT), [_A_FAULT]) if status == 422 else ("", [])
    title = HTTPStatus(status).phrase
    problem = {"title": title, "status": status, "detail": detail or errors.MEANINGS[status], "errors": faults}
    return errors.Problem.model_validate(problem).model_dump()


def _example(schema: Json, schemas: Json, known: Mapping[str, object], owner: str = "") -> object:
    """A value for `schema`. Where none is known and none is evident, it is the name of the type in angle brackets."""
    if "$ref" in schema:
        owner = schema["$ref"].rpartition("/")[2]
        return known[owner] if owner in known else _example(schemas[owner], schemas, known, owner)
    if "anyOf" in schema:
        return _example(schema["anyOf"][0], schemas, known)
    if "properties" in schema:
        return {
            name: known.get(f"{owner}.{name}", known.get(name, _example(each, schemas, known)))
            for name, each in schema["properties"].items()
        }
    if "items" in schema:
        return [_example(schema["items"], schemas, known)]
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("format") == "date-time":
        return _A_TIME
    return True if schema.get("type") == "boolean" else f"<{schema.get('type')}>"


def example(value: Any) -> Any:
    """A request body that the explorer fills in."""
    return examples({"example": value})


def examples(by_name: Mapping[str, Any]) -> Any:
    return Body(openapi_examples={name: {"value": value} for name, value in by_name.items()})


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe the errors that a route can answer with."""
    content = {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": errors.MEANINGS[status], "content": content} for status in statuses}
