BUILD ?= build
CMAKE_FLAGS ?=
FLAGS ?=
SOURCES = $(shell find service memory retrieval tests -name '*.cc' -o -name '*.h')

.PHONY: build run models test lint format setup configure clean

build: configure
	cmake --build $(BUILD) --target contextd --parallel $$(nproc)

run: build
	$(BUILD)/contextd serve $(FLAGS)

models: setup
	@cmake/setup.sh $(BUILD) models

test: configure models
	cmake --build $(BUILD) --parallel $$(nproc)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $$(nproc)
	cmake/setup.sh $(BUILD) python
	BUILD_DIR=$(BUILD) $(BUILD)/venv/bin/pytest -q -p no:cacheprovider -n $$(nproc) tests/python

lint: configure
	cmake/setup.sh $(BUILD) python
	cmake/setup.sh $(BUILD) lint
	cmake --build $(BUILD) --target generated
	clang-format-22 --dry-run --Werror $(SOURCES)
	cd proto && PATH="$(abspath $(BUILD))/tools/bin:$$PATH" buf lint
	shellcheck cmake/setup.sh .ci/run
	$(BUILD)/venv/bin/ruff check cmake examples tests
	$(BUILD)/venv/bin/mypy --strict --ignore-missing-imports --cache-dir=$(BUILD)/mypy cmake examples
	printf '%s\n' $(filter %.cc,$(SOURCES)) | xargs -P $$(nproc) -n 1 clang-tidy-22 -p $(BUILD) --quiet

format:
	cmake/setup.sh $(BUILD) lint
	clang-format-22 -i $(SOURCES)

setup:
	@cmake/setup.sh $(BUILD)

configure: setup
	@if [ ! -f $(BUILD)/build.ninja ] || [ -n "$(CMAKE_FLAGS)" ]; then cmake -S . -B $(BUILD) -G Ninja $(CMAKE_FLAGS); fi

clean:
	rm -rf $(BUILD)
