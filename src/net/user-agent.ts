/** Apps and proxies filter their logs, and skip authentication, on the `kube-probe/` at its start. */
export const USER_AGENT = 'kube-probe/1.34 nsprobe';
