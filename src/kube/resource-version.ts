/** A resourceVersion as etcd's revision, for ordering. Zero for one that cannot be ordered. */
export function revisionOf(resourceVersion = ''): bigint {
  return /^\d+$/.test(resourceVersion) ? BigInt(resourceVersion) : 0n;
}
