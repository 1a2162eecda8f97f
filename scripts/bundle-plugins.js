// What the bundle leaves out, because every node would pay for it in memory.

/** Imports of KubeConfig that serve only its generated API clients and its proxy agents, which nsprobe never asks for. */
const UNUSED_BY_NSPROBE = {
  './gen/index.js': ['createConfiguration', 'ServerConfiguration'],
  'node-fetch': ['Headers'],
  'socks-proxy-agent': ['SocksProxyAgent'],
  hpagent: ['HttpProxyAgent', 'HttpsProxyAgent'],
};

export const trimKubeConfig = {
  name: 'trim-kubeconfig',
  setup(build) {
    build.onResolve({ filter: /gen\/index|fetch|agent/ }, ({ path, importer }) =>
      /client-node[\\/]dist[\\/]config\.js$/.test(importer) && path in UNUSED_BY_NSPROBE
        ? { path, namespace: 'unused' }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'unused' }, ({ path }) => ({
      contents: UNUSED_BY_NSPROBE[path]
        .map((name) => `export function ${name}() { throw new Error('${name} is left out of the bundle'); }`)
        .join('\n'),
    }));
  },
};

/** Importing node:http reads all its exports, and one of them loads Node.js's own copy of undici. require() does not. */
export const lazyHttp = {
  name: 'lazy-http',
  setup(build) {
    build.onResolve({ filter: /^(node:)?http$/ }, ({ kind }) =>
      kind === 'import-statement' ? { path: 'node:http', namespace: 'required' } : undefined,
    );
    build.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};
