"""The finishing touches to an OpenAPI document, so that it reads well and generates a pleasant client."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI

from hereabouts_infra.errors import Problem

_SHARED_EXAMPLES = {
    "Problem.title": "Unprocessable Entity",
    "Problem.status": 422,
    "Problem.detail": "lat: Input should be less than or equal to 90",
    "Fault.field": "lat",
    "Fault.reason": "Input should be less than or equal to 90",
    "accepted": 1,
    "index": 1,
    "Rejection.reason": "lat: Input should be a finite number",
    "next": None,
}


def finish(api: FastAPI, examples: Mapping[str, object]) -> None:
    """`examples` gives a value by the name of a property or path parameter, or by `Schema.property`."""
    generate, known = api.openapi, {**_SHARED_EXAMPLES, **examples}

    def finished() -> dict[str, Any]:
        document = generate()
        schemas, problem = (
            document["components"]["schemas"],
            Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization"),
        )
        schemas.update(problem.pop("$defs"), Problem=problem)
        for schema_name, schema in schemas.items():
            for name, each in schema.get("properties", {}).items():
                if (
                    key := next((key for key in (f"{schema_name}.{name}", name) if key in known), None)
                ) and "$ref" not in each:
                    each["examples"] = [known[key]]
        for operation in (each for methods in document["paths"].values() for each in methods.values()):
            operation["summary"] = operation["operationId"].replace("_", " ").capitalize()
            for parameter in operation.get("parameters", ()):
                if parameter["in"] == "path" and "examples" not in parameter:
                    parameter["example"] = known[parameter["name"]]
        return document

    api.openapi = finished  # type: ignore[method-assign]
