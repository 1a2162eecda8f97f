#!/bin/sh
# Makes a fresh clone ready to run: installs the locked dependencies if they are missing or stale, then builds.
set -eu
cd "$(dirname "$0")/.."
if [ ! -f node_modules/.package-lock.json ] || [ -n "$(find package-lock.json -newer node_modules/.package-lock.json)" ]; then
  npm ci --include=dev --ignore-scripts
fi
npm run --silent build
