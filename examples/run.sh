#!/usr/bin/env bash
# Runs one language's agent against a running contextd: examples/run.sh BUILD_DIR LANGUAGE
# Without OPENAI_API_KEY or OPENAI_BASE_URL, it talks to a mock model.
set -euo pipefail

build=$(realpath "$1")
cd "$(dirname "$0")/$2"

if [ -z "${OPENAI_API_KEY:-}${OPENAI_BASE_URL:-}" ]; then
  coproc mock { exec python3 ../mock_model.py; }
  trap 'kill $(jobs -p)' EXIT
  read -r OPENAI_BASE_URL <&"${mock[0]}"
  export OPENAI_BASE_URL
fi
export OPENAI_API_KEY=${OPENAI_API_KEY:-none}

case $2 in
  python) "$build/venv/bin/python" agent.py ;;
  go) go run . ;;
  typescript) npx tsx agent.ts ;;
  java) mvn --quiet --batch-mode compile exec:exec ;;
esac
