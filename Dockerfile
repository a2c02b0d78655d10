FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/hereabouts \
    && /opt/hereabouts/bin/pip install --no-cache-dir --constraint /source/requirements-dev.txt "/source[osm]"

FROM python:3.13-slim
RUN useradd --system --uid 10001 --no-create-home hereabouts \
    && install --directory --owner hereabouts --mode 700 /journal
COPY --from=build /opt/hereabouts /opt/hereabouts
ENV PATH=/opt/hereabouts/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
ENTRYPOINT ["hereabouts"]
