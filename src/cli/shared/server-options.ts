// The flags that the agent shares with the webhook and the controller, and with the commands that act as it does.
import { InvalidArgumentError, Option } from 'commander';
import type { PodName } from '../../conditions/types.js';
import type { ListenAddress } from '../../server/server.js';
import { isNamespaceGlob, type NamespaceGlobs } from '../../spec/namespaces.js';
import { DEFAULT_UNSUPPORTED_RUNTIME_CLASSES } from '../../spec/plan.js';
import { quote } from '../../util/printable.js';

export function namespacesOption(): Option {
  return new Option('--namespaces <glob,...>', 'act only in these namespaces; ! excludes (default: all)')
    .env('NSPROBE_NAMESPACES')
    .argParser(parseNamespaces);
}

export function logLevelOption(): Option {
  return new Option('--log-level <level>', 'the least that is logged')
    .env('NSPROBE_LOG_LEVEL')
    .choices(['debug', 'info', 'warn', 'error'])
    .default('info');
}

export function metricsAddressOption(): Option {
  return new Option('--metrics-address <[host]:port>', 'where to serve /metrics, /healthz and /readyz')
    .env('NSPROBE_METRICS_ADDRESS')
    .argParser(parseAddress)
    .default(parseAddress(':9797'), ':9797');
}

/** It has no variable, so that an image that cannot wait for another agent refuses to start beside one. */
export function ownPodOption(meaning: string): Option {
  return new Option('--own-pod <namespace/name>', meaning).argParser((text): PodName => {
    const [, namespace, name] = /^([a-z0-9][a-z0-9-]*)\/([a-z0-9][a-z0-9.-]*)$/.exec(text) ?? [];
    if (namespace && name) return { namespace, name };
    throw new InvalidArgumentError("Give the pod's namespace and name, such as nsprobe/nsprobe-x7k2p.");
  });
}

export function runtimeClassesOption(): Option {
  return new Option(
    '--unsupported-runtime-classes <a,b>',
    'runtime classes whose names hold one of these are Unsupported',
  )
    .env('NSPROBE_UNSUPPORTED_RUNTIME_CLASSES')
    .argParser((list) => list.toLowerCase().match(/[^,\s]+/g) ?? [])
    .default(DEFAULT_UNSUPPORTED_RUNTIME_CLASSES, DEFAULT_UNSUPPORTED_RUNTIME_CLASSES.join());
}

export function parseAddress(text: string): ListenAddress {
  const [, host, port] = /^(?:\[?([^[\]]*)\]?:)?(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new InvalidArgumentError('Give a port and, if you like, a host: :9797, 127.0.0.1:9797 or [::1]:9797.');
  }
  return { host: host || undefined, port: Number(port) };
}

export function parseNamespaces(list: string): NamespaceGlobs {
  const globs = list.match(/[^,\s]+/g) ?? [];
  const wrong = globs.find((glob) => !isNamespaceGlob(glob));
  if (wrong === undefined) return globs;
  throw new InvalidArgumentError(
    `${quote(wrong)} can match no namespace. Use a-z, 0-9 and -, with * and ? as wildcards: 'team-*,!team-test'.`,
  );
}
