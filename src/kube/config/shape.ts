import { KubeconfigError } from './types.js';

/** A list is written as its one kind of item, and `*` stands for every key of a mapping. */
type Shape = 'string' | 'boolean' | 'any' | readonly [Shape] | { readonly [key: string]: Shape };

const strings = (...names: string[]): Record<string, Shape> =>
  Object.fromEntries(names.map((name) => [name, 'string']));

const CLUSTER: Shape = {
  ...strings('server', 'certificate-authority', 'certificate-authority-data', 'tls-server-name', 'proxy-url'),
  'insecure-skip-tls-verify': 'boolean',
  extensions: [{ name: 'string', extension: 'any' }],
};

const USER: Shape = {
  ...strings('token', 'tokenFile', 'username', 'password', 'as', 'as-uid'),
  ...strings('client-certificate', 'client-certificate-data', 'client-key', 'client-key-data'),
  'as-groups': ['string'],
  'as-user-extra': { '*': ['string'] },
  'auth-provider': { name: 'string', config: 'any' },
  exec: {
    ...strings('apiVersion', 'command', 'installHint', 'interactiveMode'),
    args: ['string'],
    env: [strings('name', 'value')],
    provideClusterInfo: 'boolean',
  },
};

export const KUBECONFIG: Shape = {
  'current-context': 'string',
  clusters: [{ name: 'string', cluster: CLUSTER }],
  users: [{ name: 'string', user: USER }],
  contexts: [{ name: 'string', context: strings('cluster', 'user', 'namespace') }],
};

/** As kubectl does, it refuses a wrong type, and drops nulls and unknown keys. No message quotes a value. */
export function inShape(value: unknown, shape: Shape, path: string): unknown {
  const wrong = (expected: string): never => {
    throw new KubeconfigError(`${path || 'the file'} must be ${expected}`);
  };
  if (shape === 'any') return value;
  if (typeof shape === 'string') return typeof value === shape ? value : wrong(`a ${shape}: check its quotes`);
  if (isList(shape)) {
    if (!Array.isArray(value)) return wrong('a list');
    return value.filter((item) => item !== null).map((item, index) => inShape(item, shape[0], `${path}[${index}]`));
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return wrong('a mapping');
  const entries = Object.entries(value).flatMap(([key, inner]) => {
    const innerShape = Object.hasOwn(shape, key) ? shape[key] : shape['*'];
    return innerShape && inner !== null ? [[key, inShape(inner, innerShape, path ? `${path}.${key}` : key)]] : [];
  });
  return Object.fromEntries(entries);
}

function isList(shape: Shape): shape is readonly [Shape] {
  return Array.isArray(shape);
}
