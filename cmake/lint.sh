#!/usr/bin/env bash
# Runs each language's linter but clang-tidy, and its type checker on the source: cmake/lint.sh BUILD_DIR
set -euo pipefail

build=$(realpath "$1")
cd "$(dirname "$0")/.."
PATH=$build/venv/bin:$build/tools/bin:$PATH

buf lint proto
for release in tests/fixtures/release-*; do buf breaking proto --against "$release/api.binpb.gz"; done
shellcheck cmake/*.sh clients/*.sh examples/*.sh tests/cluster/*.sh .ci/run
actionlint
ruff check clients cmake examples retrieval tests
ruff format --check --quiet clients cmake examples retrieval tests
mypy --strict --ignore-missing-imports --cache-dir="$build/mypy" cmake retrieval examples/*.py examples/scenarios examples/python/*.py clients/python/*.py
mypy --strict --cache-dir="$build/mypy" --package contextd
for module in examples/go tests/dashboard tests/traces; do (cd $module && go vet . && gofmt -d ./*.go | (! grep .)); done
for package in clients examples/typescript; do (cd $package && npx eslint && npx tsc); done
(cd clients && npx prettier --check --log-level=warn .)
(cd examples/java && mvn --quiet --batch-mode checkstyle:check compile)

find base retrieval memory service tests \( -name '*.cc' -o -name '*.h' \) -exec clang-format-22 --dry-run --Werror {} +
(! grep -rnw typedef base retrieval memory service tests --include='*.cc' --include='*.h')

# The rules of the layout that the linker cannot see.
(! grep -rnE '#include "(memory/(store|background|session/stored)|retrieval/models)/' service/assembly)
(! grep -rnE '#include .grpc' service/frontdoor service/engine)
(! grep -rnw mutable_frame memory service --exclude=session.cc)
