PYTHON ?= python3
BIN := .venv/bin
STUBS := services/linewarden/contract/v1

.PHONY: proto
proto: ## Regenerate the Python stubs from proto/
	rm -rf build/proto && mkdir -p build/proto
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m grpc_tools.protoc -I proto \
		--python_out=build/proto --grpc_python_out=build/proto \
		--mypy_out=quiet:build/proto --mypy_grpc_out=quiet:build/proto proto/linewarden/v1/*.proto
	for file in build/proto/linewarden/v1/*; do \
		sed -E "s/^from linewarden\.v1 /from linewarden.contract.v1 /; s/'linewarden\.v1\.(\w+_pb2)'/'linewarden.contract.v1.\1'/" \
			$$file > $(STUBS)/$${file##*/}; \
	done
