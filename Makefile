# Every target sets up what it needs in .venv. It takes Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
STUBS := services/linewarden/contract/v1

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
CLOSED := tests/loopback-only
# Two files at a time. PyTorch's idle threads would otherwise spin on the other file's core.
IN_PAIRS := OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo install servers browser image test test-deploy test-install quick story-plant chaos soak lint format proto stubs bench bench-labels bench-large bench-gpu

demo: install ## Train on rendered bottles, and inspect a line of them
	$(BIN)/linewarden demo

install: .venv/train.done ## Put the linewarden command in .venv/bin

servers: .venv/dev.done ## Fetch Redis, MinIO and Triton
	$(BIN)/python -m linewarden.plant.servers

browser: ## Install Debian's Chromium for the console's tests, unless one is on the PATH
	command -v chromium || { $(SUDO) apt-get update && $(SUDO) apt-get install -y --no-install-recommends chromium; }

image: .venv/dev.done ## Run the Dockerfile's steps into build/image, and fetch Helm and its kin
	PYTHONPATH=tests $(BIN)/python -m deploy.image

# The first run fetches weights and trains recipes, which the last has no network to do.
# The story runs alone, since its shadow takes only what CPU is left over.
test: servers browser image ## Every test. Those on real data need LINEWARDEN_DATA
	$(IN_PAIRS) -m "not ray and not install" --ignore tests/story
	$(BIN)/pytest tests/story
	$(CLOSED) $(BIN)/pytest -m ray

test-deploy: servers image ## Of those, the chart, Compose, the image, the alerts and the tokens
	$(BIN)/pytest -m "not ray" tests/deploy tests/access
	$(CLOSED) $(BIN)/pytest -m ray tests/deploy

test-install: .venv/dev.done ## Install a wheel and a git URL afresh, and follow the README
	$(BIN)/pytest -m install

quick: servers browser ## The tests that train no full model and start no Ray
	$(IN_PAIRS) -m "not slow and not ray and not install"

story-plant: servers browser ## The quality loop's story against `up`. `make test` plays it against `serve`
	$(BIN)/pytest tests/demo  # which fetches the backbone, while there is a network
	STORY_IN=up $(CLOSED) $(BIN)/pytest tests/story

chaos: servers ## Kill and freeze every part of a plant under load, and check its promises
	PYTHONPATH=tests $(CLOSED) $(BIN)/python -m chaos.run

soak: servers ## Run a plant for 20 minutes, and watch its memory
	PYTHONPATH=tests $(CLOSED) $(BIN)/python -m chaos.soak

lint: .venv/dev.done stubs ## Style, types, layers, and the proto with its stubs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	diff -r -x __pycache__ -x __init__.py build/stubs $(STUBS)

format: .venv/dev.done
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

proto: stubs ## Bring the Python stubs up to date with proto/
	cp build/stubs/* $(STUBS)

# protoc names Python modules after the proto package, but ours live under contract/.
stubs: .venv/dev.done
	rm -rf build/proto build/stubs && mkdir -p build/proto build/stubs
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto \
		--python_out=build/proto --grpc_python_out=build/proto \
		--mypy_out=quiet:build/proto --mypy_grpc_out=quiet:build/proto proto/linewarden/v1/*.proto
	for file in build/proto/linewarden/v1/*; do \
		sed -E -e 's/^from linewarden\.v1 /from linewarden.contract.v1 /' \
			-e "s/'linewarden\.v1\.([a-z]+_pb2)'/'linewarden.contract.v1.\1'/" \
			$$file > build/stubs/$${file##*/}; \
	done

# It is measured without a network, so the anomaly check's backbones are fetched first.
bench: servers build/peers/done build/bench/neu-det ## Measure beside the peers, and write docs/performance.md
	$(BIN)/python -c "from linewarden.training.anomaly import backbone as b; \
		b.load_pretrained(b.LIGHT_WEIGHTS), b.load_pretrained(b.STRONG_WEIGHTS)"
	PYTHONPATH=tests $(BIN)/python benchmarks/measure.py $(BENCH)
	$(BIN)/python benchmarks/publish.py

bench-labels: build/peers/done build/bench/fasteners build/bench/magnetic-tile-classes ## The other recipes from labels
	$(CLOSED) $(BIN)/python benchmarks/labels.py build/bench/fasteners build/bench/magnetic-tile-classes

bench-large: .venv/dev.done ## Every command, RPC and console page, on small inputs and on large ones
	PYTHONPATH=tests:benchmarks $(BIN)/python -m large $(BENCH)

bench-gpu: .venv/dev.done ## Train and time every family on a CUDA GPU, and compare its verdicts with the CPU's
	$(BIN)/python benchmarks/families.py gpu build/bench/gpu $(BENCH)

build/peers/done: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv build/peers
	build/peers/bin/pip install --requirement $<
	HF_HUB_DISABLE_TELEMETRY=1 build/peers/bin/python -c "import timm; \
		[timm.create_model(name, pretrained=True) for name in ('resnet18', 'wide_resnet50_2')]"
	touch $@

build/bench/neu-det build/bench/fasteners build/bench/magnetic-tile-classes: | .venv/dev.done
	$(BIN)/linewarden train $(LINEWARDEN_DATA)/$(@F:-classes=) --out $@

.venv/train.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[train,plant]"
	touch $@

.venv/dev.done: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[train,plant,dev]"
	touch $@ .venv/train.done

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --upgrade pip
