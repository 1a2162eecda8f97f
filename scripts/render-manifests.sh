#!/bin/sh
# Renders the chart's defaults into the plain manifests. Run it after each change to deploy/chart.
# Usage: render-manifests.sh [OUTPUT]. HELM names the helm program if it is not on PATH.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
rendered=$("${HELM:-helm}" template nsprobe "$root/deploy/chart" --namespace nsprobe --kube-version 1.30.0 --no-hooks)
{
  echo '# Rendered from deploy/chart by scripts/render-manifests.sh. Edit the chart, not this file.'
  # Versions of Helm differ in the blank lines that they leave.
  printf '%s\n' "$rendered" | sed '/^$/d'
} >"${1:-$root/deploy/nsprobe.yaml}"
