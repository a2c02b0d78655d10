# Two images: `--target anonymizer` holds the anonymizer alone, and `--target app`, the default, the whole command.

FROM python:3.13-slim AS source
RUN python -m venv /opt/hereabouts
ENV PATH=/opt/hereabouts/bin:$PATH
COPY . /source

# requirements-dev.txt only fixes the versions here. It adds no package.
FROM source AS anonymizer-build
RUN pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source/packaging/anonymizer[osm]"

FROM source AS app-build
RUN pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source[osm]"

FROM python:3.13-slim AS runtime
# osmium links to libexpat, which the slim image lacks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --system --uid 10001 --no-create-home hereabouts \
    && install --directory --owner hereabouts --mode 700 /journal
ENV PATH=/opt/hereabouts/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
ENTRYPOINT ["hereabouts"]

FROM runtime AS anonymizer
COPY --from=anonymizer-build /opt/hereabouts /opt/hereabouts

FROM runtime AS app
COPY --from=app-build /opt/hereabouts /opt/hereabouts
