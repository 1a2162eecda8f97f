import type { V1HTTPHeader, V1PodSpec } from '@kubernetes/client-node';
import { longRunningContainers } from './containers.js';
import { LIMITS } from './limits.js';

const USER_AGENT = { name: 'User-Agent', value: 'kube-lifecycle/1.34 nsprobe' };

/** A container's httpGet preStop hook, as the text of a probe that makes the same request. */
export function httpHookOf(spec: V1PodSpec | undefined, container: string | undefined): string | undefined {
  const httpGet = longRunningContainers(spec).find(({ name }) => name === container)?.lifecycle?.preStop?.httpGet;
  if (!httpGet) return undefined;
  const headers = Array.isArray(httpGet.httpHeaders) ? httpGet.httpHeaders : [];
  const hasUserAgent = headers.some((header: V1HTTPHeader | null) => /^user-agent$/i.test(header?.name ?? ''));
  return JSON.stringify({
    httpGet: { ...httpGet, httpHeaders: hasUserAgent ? headers : [...headers, USER_AGENT] },
    container,
    // Kubelet takes any answer for a success. Redirects are left out so that they are followed.
    expect: { status: ['100-299', '400-599'] },
    // The grace period bounds it.
    timeoutSeconds: LIMITS.maxSeconds,
  });
}
