# Any image with Python 3.11, its venv module and a shell.
ARG BASE=python:3.11-slim

FROM $BASE AS build
ARG PIP_INDEX_URL
WORKDIR /source
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/moorage \
 && /opt/moorage/bin/pip install --no-cache-dir --constraint requirements.txt .

FROM $BASE
COPY --from=build /opt/moorage /opt/moorage
# OCCM's manifests name this program, first in `args` or as `command`. So there is no ENTRYPOINT.
RUN printf '#!/bin/sh\nexec /opt/moorage/bin/moorage controller "$@"\n' > /bin/openstack-cloud-controller-manager \
 && chmod 755 /bin/openstack-cloud-controller-manager
ENV PATH=/opt/moorage/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1
USER 1001:1001
CMD ["moorage", "controller"]
