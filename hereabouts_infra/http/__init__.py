"""The HTTP shell that both servers share: limits, errors, credentials, pages and the OpenAPI document."""
