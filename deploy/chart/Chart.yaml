apiVersion: v2
name: nsprobe
description: Kubernetes readiness and liveness probes, sent from inside each pod's network namespace
type: application
version: 0.2.0
appVersion: 0.2.0
# ValidatingAdmissionPolicy, the node name in service account tokens and appArmorProfile all came with 1.30.
kubeVersion: '>=1.30.0-0'
