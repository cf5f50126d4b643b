#!/usr/bin/env bash
# Writes the kustomizations' resources from the Helm chart: cmake/manifests.sh BUILD_DIR K8S_DIR
set -euo pipefail

helm=$1/tools/helm/bin/helm
k8s=$2

# render FILE HELM_FLAG...
render() {
  {
    echo "# Written from k8s/chart by \`make manifests\`. Change the chart."
    "$helm" template contextd "$k8s/chart" "${@:2}" | grep -v '^# Source: \|^$'
  } >"$k8s/$1"
}

render base/resources.yaml
render base/backup.yaml --set sqlite.backup.enabled=true --show-only templates/backup.yaml
render overlays/postgres/resources.yaml --set store=postgres
render monitoring/pod-monitor.yaml --set monitoring=true --show-only templates/pod-monitor.yaml
