# One image for the scheduler, the workers and the command, so that their versions match.
# From the project's root: docker build -f deploy/Dockerfile -t dfeatsel:local .
FROM python:3.13-slim AS build
# For example "s3fs" for tables in an object store, or "bokeh" for Dask's dashboard.
ARG EXTRA_PACKAGES=""
COPY pyproject.toml README.md /source/
COPY dfeatsel /source/dfeatsel
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir /source $EXTRA_PACKAGES

FROM python:3.13-slim
# A new Docker volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --home-dir /tmp dfeatsel \
    && mkdir -p /results /etc/dfeatsel/tls \
    && chown 10001:10001 /results /etc/dfeatsel/tls
COPY --from=build /opt/venv /opt/venv
COPY deploy/dask.yaml /etc/dask/dask.yaml
COPY deploy/make-certificate.sh /usr/local/bin/make-certificate.sh
# Caches go to /tmp, so the root file system can be read-only.
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
CMD ["dfeatsel", "--help"]
