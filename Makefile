PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

# Many images set this. The tests start hundreds of Pythons, and each would compile every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo site generate release bench quick test test-machines test-upgrades simulate lint image setup pin

demo: $(READY)
	$(BIN)/moorage demo

# The manual, in dist/site. A broken link, or a page that the navigation lacks, is an error.
site: $(READY)
	$(BIN)/mkdocs build

# All cases, or some: make bench CASES="join ingress"
bench: $(READY)
	$(BIN)/python -m bench $(CASES)

# More processes than two cores could keep busy: the tests on real services mostly wait for those.
WORKERS ?= 3
test: lint site
	$(BIN)/pytest --numprocesses $(WORKERS) --maxschedchunk 1

# For the inner loop: no real service is started. make quick TESTS=tests/plan
quick: lint
	$(BIN)/pytest --numprocesses auto -m "not sandbox" $(TESTS)

# Needs root. A file's tests share one cluster, so each file stays in one process.
test-machines: $(READY)
	$(BIN)/pytest --machines -m "(machines or sandbox) and not lengthy" --numprocesses 2 --dist loadfile --no-loadscope-reorder \
		tests/machines tests/contract

# Needs root too. A minor upgrade of three control planes that is killed on its way, and short-lived certificates.
test-upgrades: $(READY)
	$(BIN)/pytest --machines -m lengthy -rP tests/machines

# JOBS=0 is one process for each core.
SEEDS ?= 10000
JOBS ?= 0
simulate: $(READY)
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) --jobs $(JOBS) --sweep

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The files that are written from the source: the manual's reference and the chart's CRDs.
generate: $(READY)
	$(BIN)/python -m tests.harness.reference
	$(BIN)/python -m moorage.frontends.clusterapi.api.crds > charts/moorage/templates/cluster-api-crds.yaml

# An OCI archive, built without a daemon: make image BASE=mirror.example.com/python:3.11-slim
DIST ?= dist
ARCHIVE ?= $(DIST)/moorage.tar
image:
	mkdir -p $(dir $(ARCHIVE))
	buildah build $(if $(BASE),--build-arg BASE=$(BASE)) $(if $(EXTRAS),--build-arg EXTRAS=$(EXTRAS)) $(BUILDAH_FLAGS) \
		--disable-compression=false --tag oci-archive:$(ARCHIVE) .

# The image, the wheel, the chart, a repository for clusterctl, and their checksums.
release: $(READY) image
	$(BIN)/python -m release $(DIST) $(ARCHIVE)

setup: $(READY)

$(READY): requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^uv==' requirements.txt)
	$(BIN)/uv pip install --quiet --python .venv --requirement requirements.txt --editable .
	touch $@

# Rewrites the pins from pyproject.toml, and then the cloud controller's from those.
CONTROLLER := src/moorage/frontends/cluster/controller/controller-requirements
pin: $(READY)
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --all-extras --group dev \
		--output-file requirements.txt pyproject.toml
	$(BIN)/uv pip compile --quiet --no-header --no-annotate --python-version 3.11 --only-binary :all: \
		--python-platform x86_64-manylinux_2_36 --generate-hashes --constraint requirements.txt \
		--output-file $(CONTROLLER).txt $(CONTROLLER).in
