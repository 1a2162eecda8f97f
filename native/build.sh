#!/bin/sh
# Builds the helper as a static program. Usage: [CC=compiler] build.sh OUTPUT
set -eu
source=$(dirname "$0")
${CC:-cc} -std=c11 -O2 -Wall -Wextra -Werror -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 \
  -static -s -o "$1.$$" "$source/helper.c" "$source/confine.c" "$source/request.c"
# A rename, because a helper that is running cannot be overwritten.
mv "$1.$$" "$1"
