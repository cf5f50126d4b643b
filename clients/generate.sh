#!/usr/bin/env bash
# Installs the TypeScript tools, and generates the API's types into typescript/src/gen.
set -euo pipefail
cd "$(dirname "$0")"
[ node_modules -nt package-lock.json ] || npm ci --silent
rm -rf typescript/src/gen && mkdir typescript/src/gen
protoc -I ../proto ../proto/contextd/v1/*.proto --plugin=node_modules/.bin/protoc-gen-ts_proto \
  --ts_proto_out=typescript/src/gen \
  --ts_proto_opt=outputServices=generic-definitions,outputEncodeMethods=false,stringEnums=true,enumsAsLiterals=true,useExactTypes=false \
  --ts_proto_opt=importSuffix=.js,exportCommonSymbols=false,annotateFilesWithVersion=false,env=browser,useDuration=string
