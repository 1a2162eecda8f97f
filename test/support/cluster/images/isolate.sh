#!/bin/sh
# usage: unshare --mount sh isolate.sh LIBRARY_PATH COMMAND...
# Runs buildah so that it leaves no mount or file on the host: it keeps caches in /var whatever it is told.
set -eu
for folder in /var/lib /var/cache; do mount -t tmpfs tmpfs "$folder"; done
# A fetched buildah starts itself again without LD_LIBRARY_PATH, so the loader itself must know its libraries.
if [ -n "$1" ]; then
  echo "$1" | tr : '\0' | tr -d '\n' | xargs -0 /sbin/ldconfig -X -C /var/cache/ld.so.cache
  mount --bind /var/cache/ld.so.cache /etc/ld.so.cache
fi
shift
exec "$@"
