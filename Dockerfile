# docker build --tag REGISTRY/nsprobe:VERSION .

# Needs Node.js, npm and a C compiler that can link statically.
ARG BUILD_IMAGE=node:24-bookworm
# Needs only /usr/bin/env and Node.js 24 on PATH: the helper is static and the agent is bundled.
ARG RUNTIME_IMAGE=node:24-bookworm-slim

# This stage runs on the target's architecture, so the helper is compiled for it.
FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
# A program that its user cannot read cannot be traced either, so the agent cannot take over kubelet's probes of it.
# gVisor runs no such program, so the relay is a copy that can be read.
RUN npm run build && mkdir /out /links && install -m 755 dist/nsprobe-helper-linux-* /links/nsprobe-relay \
  && chmod 711 dist/nsprobe-helper-linux-* && cp -Rp package.json LICENSE bin dist /out/ \
  && ln -s /opt/nsprobe/bin/nsprobe.js /links/nsprobe \
  && ln -s "/opt/nsprobe/$(ls dist/nsprobe-helper-linux-*)" /links/nsprobe-helper

FROM ${RUNTIME_IMAGE}
COPY --from=build /out /opt/nsprobe
# For `kubectl exec ... -- nsprobe doctor`, for the launcher's container, and for the relay's.
COPY --from=build /links /usr/local/bin
EXPOSE 9797
# It names no user: the pod's spec gives one to each of its two containers.
# V8's defaults trade memory for a speed that the agent cannot use: docs/design.md explains each flag.
# A Node.js that lacks one of them fails here, and not on every node.
RUN ["env", "node", "--disable-sigusr1", "--single-threaded", "--liftoff-only", "--max-semi-space-size=2", \
  "--heap-growing-percent=25", "--memory-saver-mode", "--no-maglev", "--no-allocation-site-pretenuring", \
  "/opt/nsprobe/bin/nsprobe.js", "--version"]
# Only the agent is supervised. Without NSPROBE_STATE_DIR, `supervise` gives way to Node.js.
ENTRYPOINT ["nsprobe-helper", "supervise", \
  "node", "--disable-sigusr1", "--single-threaded", "--liftoff-only", "--max-semi-space-size=2", \
  "--heap-growing-percent=25", "--memory-saver-mode", "--no-maglev", "--no-allocation-site-pretenuring", \
  "/opt/nsprobe/bin/nsprobe.js"]
CMD ["--help"]
