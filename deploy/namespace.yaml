apiVersion: v1
kind: Namespace
metadata:
  name: nsprobe
  labels:
    # hostPID and SYS_ADMIN are allowed at no stricter Pod Security level.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
