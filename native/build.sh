#!/bin/sh
# Builds the launcher, the helper and the supervisor, which are one static program. Usage: [CC=compiler] build.sh OUTPUT
set -eu
source=$(dirname "$0")
${CC:-cc} -std=c11 -O2 -Wall -Wextra -Werror -fstack-protector-strong -fstack-clash-protection \
  -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fPIE -static-pie -Wl,-z,relro,-z,now,-z,noexecstack \
  -s -o "$1.$$" "$source"/*.c "$source"/*/*.c
# A rename, because a program that is running cannot be overwritten.
mv "$1.$$" "$1"
