# Any image with Python 3.11, its venv module and a shell.
ARG BASE=python:3.11-slim

FROM $BASE AS build
ARG PIP_INDEX_URL
ARG EXTRAS
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY src src
# No installer is left in the environment, and no type stub or Cython source. Bytecode for all of it would weigh
# 20 MB, so only what a controller imports by default gets any.
ENV PYTHONDONTWRITEBYTECODE="" BIN=/opt/moorage/bin
RUN python -m venv /opt/moorage \
 && $BIN/pip install --no-cache-dir --no-compile --constraint requirements.txt ".${EXTRAS:+[$EXTRAS]}" \
 && $BIN/python -m pip uninstall --yes pip setuptools \
 && find /opt/moorage -type f \( -name '*.pyi' -o -name '*.pyx' -o -name '*.pxd' \) -exec rm {} + \
 && $BIN/python -m compileall -q -x '/(sandbox|cluster|clusterapi|gateway|terraform)/' /opt/moorage/lib/python3*/site-packages/moorage \
 && $BIN/python -c 'import aiohttp.web, cryptography.x509, cyclopts, msgspec, prometheus_client, re2, rich.console, yaml'

FROM $BASE
COPY --from=build /opt/moorage /opt/moorage
# OCCM's manifests name this program, first in `args` or as `command`. So there is no ENTRYPOINT.
RUN printf '#!/bin/sh\nexec /opt/moorage/bin/moorage controller "$@"\n' > /bin/openstack-cloud-controller-manager \
 && chmod 755 /bin/openstack-cloud-controller-manager
ENV PATH=/opt/moorage/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 1001:1001
CMD ["moorage", "controller"]
