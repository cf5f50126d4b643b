#!/usr/bin/env bash
# Generates one language's stubs beside its example, with the plugins that the example pins: stubs.sh BUILD_DIR LANGUAGE
set -euo pipefail

root=$(realpath "$(dirname "$0")/..")
"$root/cmake/setup.sh" "$1" "$2"
build=$(realpath "$1")
cd "$root/examples/$2"
sources=(-I "$root/proto" "$root"/proto/contextd/v1/*.proto)
rm -rf gen && mkdir gen

case $2 in
  python)
    # The package generates its own as it is installed.
    mkdir gen/contextd
    cp -r "$("$build/venv/bin/python" -c 'import contextd.v1; print(*contextd.v1.__path__)')" gen/contextd
    ;;
  go)
    mkdir gen/contextd && printf 'module contextd\ngo 1.21\n' >gen/contextd/go.mod
    GOBIN=$build/tools/bin go install tool
    PATH=$build/tools/bin:$PATH protoc "${sources[@]}" --go_out=gen --go-grpc_out=gen
    ;;
  typescript)
    [ node_modules -nt package-lock.json ] || npm ci --silent
    protoc "${sources[@]}" --plugin=node_modules/.bin/protoc-gen-ts_proto --ts_proto_out=gen \
      --ts_proto_opt=outputServices=grpc-js,importSuffix=.js,esModuleInterop=true
    ;;
  java)
    plugin=target/dependency/protoc-gen-grpc-java.exe
    mvn --quiet --batch-mode dependency:copy -Dplatform="linux-$(uname -m | sed s/aarch64/aarch_64/)"
    chmod +x $plugin
    protoc "${sources[@]}" --plugin=protoc-gen-grpc-java=$plugin --java_out=gen --grpc-java_out=gen
    ;;
esac
