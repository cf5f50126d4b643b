BUILD ?= build
CMAKE_FLAGS ?=
FLAGS ?=
SOURCES = $(shell find base retrieval memory service tests -name '*.cc' -o -name '*.h')
PYTEST = BUILD_DIR=$(BUILD) $(BUILD)/venv/bin/pytest -q tests/python
TRANSCRIPTS ?= $(wildcard examples/support.json examples/*.zh.json examples/scenarios/*/transcripts/*)
# The last release, which upgrades and benchmarks start from.
PREVIOUS ?= 1bb0607
FUZZ_SECONDS ?= 600
LANGUAGES = python go typescript java
export PATH := $(PATH):$(abspath $(BUILD))/tools/go/bin

.PHONY: build run models meanings package dist quality stubs docs check test test-tools test-agents proof bench asan tsan fuzz
.PHONY: manifests previous test-cluster lint lint-quick lint-tools format setup configure clean

build: configure
	cmake --build $(BUILD) --target contextd --parallel $$(nproc)

run: export CONTEXTD_HTTP_LISTEN ?= 127.0.0.1:8787
run: build
	$(BUILD)/contextd serve $(FLAGS)

models: setup
	@cmake/setup.sh $(BUILD) models

meanings: configure
	cmake/setup.sh $(BUILD) meanings
	cmake --build $(BUILD) --target print_features
	$(BUILD)/venv/bin/python retrieval/meaning/fit/fit.py $(BUILD)/print_features

stubs: $(LANGUAGES:%=$(BUILD)/%.stubs)

.PRECIOUS: $(BUILD)/%.stubs
$(BUILD)/%.stubs: cmake/stubs.sh $(wildcard proto/*.json proto/contextd/v1/*) | setup
	cmake/stubs.sh $(BUILD) $*
	@touch $@
$(BUILD)/python.stubs: $(wildcard clients/python/src/contextd/*.py)

example-%: $(BUILD)/%.stubs
	@examples/run.sh $(BUILD) $*

docs: $(BUILD)/python.stubs
	$(BUILD)/venv/bin/python cmake/api_reference.py > docs/api.md

manifests:
	cmake/setup.sh $(BUILD) helm
	cmake/manifests.sh $(BUILD) k8s

previous:
	[ -d $(BUILD)/previous ] || git archive --prefix=previous/ $(PREVIOUS) | tar -xC $(BUILD)
	$(MAKE) -C $(BUILD)/previous build BUILD=build CMAKE_FLAGS=

package: build
	cmake/setup.sh $(BUILD) package
	cd $(BUILD) && cpack

dist: build
	cmake/setup.sh $(BUILD) dist
	$(BUILD)/venv/bin/python cmake/dist.py $(BUILD)

check: configure
	cmake --build $(BUILD) --target unit_tests assembly_tests --parallel $$(nproc)
	ctest --test-dir $(BUILD) --label-regex check --output-on-failure --no-tests=error --parallel $$(nproc)

test: configure models test-tools
	cmake --build $(BUILD) --parallel $$(nproc)
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 4
	$(PYTEST) -n 4

test-tools: stubs
	cmake/setup.sh $(BUILD) test

test-agents: build test-tools
	cmake/setup.sh $(BUILD) agents
	unshare --net --map-root-user sh -c 'ip link set lo up && $(PYTEST) -m agents $(FLAGS)'

test-cluster: build previous test-tools
	cmake/setup.sh $(BUILD) cluster
	tests/cluster/node.sh $(BUILD) env $(PYTEST) -m cluster -s $(FLAGS)

proof: build test-tools dist
	cmake/setup.sh $(BUILD) proof
	$(PYTEST) -m proof -s

quality: build $(BUILD)/python.stubs
	BUILD_DIR=$(BUILD) $(BUILD)/venv/bin/python tests/quality/run.py $(FLAGS)

bench: build previous
	cmake/setup.sh $(BUILD) bench
	cmake --build $(BUILD) --target probe count_syncs
	BUILD_DIR=$(BUILD) $(BUILD)/bench/bin/python tests/bench/run.py $(FLAGS) $(TRANSCRIPTS)

# $(call sanitized,NAME,SANITIZERS,TARGETS) builds in $(BUILD)-NAME, with the assets of $(BUILD).
define sanitized
	cmake/setup.sh $(BUILD) sanitizers
	mkdir -p $(BUILD)-$(1) && ln -sfn $(abspath $(addprefix $(BUILD)/,assets onnxruntime tools venv)) $(BUILD)-$(1)
	cmake -S . -B $(BUILD)-$(1) -G Ninja -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Sanitized \
	  -DCMAKE_CXX_FLAGS="-O1 -g1 -DNDEBUG -DCONTEXTD_SANITIZED -fno-sanitize-recover=all $(addprefix -fsanitize=,$(2))"
	cmake --build $(BUILD)-$(1) --parallel $$(nproc) --target $(3)
endef

asan: export LSAN_OPTIONS = suppressions=$(CURDIR)/tests/known_leaks.txt:print_suppressions=0
asan: models test-tools
	$(call sanitized,asan,address undefined fuzzer-no-link,all)
	ctest --test-dir $(BUILD)-asan --output-on-failure --parallel $$(nproc)
	$(subst =$(BUILD),=$(BUILD)-asan,$(PYTEST)) -n 4 --ignore=tests/python/test_limits.py --ignore=tests/python/test_examples.py \
	  --ignore=tests/python/test_manual.py

fuzz: setup test-tools
	$(call sanitized,asan,address undefined fuzzer-no-link,fuzzer)
	$(BUILD)/venv/bin/python tests/fuzz/run.py $(BUILD)-asan/tests/fuzzer $(FUZZ_SECONDS)

tsan: models
	$(call sanitized,tsan,thread,thread_tests)
	TSAN_OPTIONS=ignore_noninstrumented_modules=1 $(BUILD)-tsan/tests/thread_tests

lint: lint-quick
	cmake/tidy.sh $(BUILD)

lint-quick: lint-tools test-tools
	cmake/lint.sh $(BUILD)

lint-tools: configure
	cmake/setup.sh $(BUILD) lint
	cmake --build $(BUILD) --target generated inspector

format:
	cmake/setup.sh $(BUILD) lint
	clang-format-22 -i $(SOURCES)
	$(BUILD)/venv/bin/ruff format clients cmake examples retrieval tests
	cd clients && npx prettier --write --log-level=warn .

setup:
	@cmake/setup.sh $(BUILD)

configure: setup
	@if [ ! -f $(BUILD)/build.ninja ] || [ -n "$(CMAKE_FLAGS)" ]; then cmake -S . -B $(BUILD) -G Ninja $(CMAKE_FLAGS); fi

clean:
	rm -rf $(BUILD)
