/** What each folder of src/ may import, besides itself and util/. A folder that is not listed may import nothing. */
const MAY_IMPORT = {
  util: [],
  conditions: [],
  net: [],
  yaml: [],
  http2: ['net'],
  grpc: ['net', 'http2'],
  proc: ['net'],
  probes: ['net', 'http2', 'grpc'],
  launcher: ['net', 'proc'],
  transport: ['net', 'proc', 'launcher'],
  runtime: ['net', 'grpc'],
  kube: ['conditions', 'yaml'],
  spec: ['conditions', 'probes', 'yaml'],
  pod: ['conditions', 'spec'],
  migrate: ['pod', 'spec'],
  manifests: ['migrate', 'pod', 'probes', 'spec', 'takeover', 'yaml'],
  takeover: ['migrate', 'pod', 'spec'],
  supervision: ['conditions', 'pod'],
  server: [],
  telemetry: ['conditions', 'server', 'supervision'],
  webhook: ['migrate', 'pod', 'server', 'spec', 'takeover', 'telemetry'],
  controller: ['conditions', 'kube', 'pod', 'spec', 'telemetry'],
  certificate: ['kube', 'telemetry'],
  'agent/state': ['conditions', 'pod', 'spec'],
  agent: 'conditions kube launcher migrate net pod probes proc runtime spec supervision telemetry transport'.split(' '),
  cli: ['[^/]+'],
};

export default {
  forbidden: [
    { name: 'no-cycle', severity: 'error', from: {}, to: { circular: true } },
    { name: 'no-loose-file', severity: 'error', from: {}, to: { path: '^src/[^/]+$' } },
  ],
  allowed: Object.entries(MAY_IMPORT).map(([folder, others]) => ({
    from: { path: `^src/${folder}/`, ...(folder === 'agent' && { pathNot: '^src/agent/state/' }) },
    to: { path: `^src/(${[folder, 'util', ...others].join('|')})/` },
  })),
  allowedSeverity: 'error',
  // Imports of types count too.
  options: { includeOnly: '^src/', tsPreCompilationDeps: true },
};
