import type { V1Container, V1HTTPHeader } from '@kubernetes/client-node';
import { LIMITS } from './limits.js';

const USER_AGENT = { name: 'User-Agent', value: 'kube-lifecycle/1.34 nsprobe' };

/** A container's httpGet preStop hook, as the text of a probe that makes the same request. */
export function httpHookOf({ name: container, lifecycle }: V1Container): string | undefined {
  const httpGet = lifecycle?.preStop?.httpGet;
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
