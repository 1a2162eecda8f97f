{{- if and .Values.admissionPolicy.enabled .Values.webhook.enabled (eq (include "nsprobe.certificateSource" .) "own") -}}
# `patch` on a webhook's configuration would let its holder read and change any object in the cluster. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe-certificate
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
    - name: from-nsprobe
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nsprobe-certificate'
  validations:
    # dyn() walks the fields as a map, which covers those that later versions of Kubernetes add.
    - expression: >-
        dyn(oldObject.metadata).all(field, field == 'managedFields' || field in dyn(object.metadata)) &&
        dyn(object.metadata).all(field, field in ['managedFields', 'generation'] ||
        (field in dyn(oldObject.metadata) && dyn(object.metadata)[field] == dyn(oldObject.metadata)[field]))
      reason: Forbidden
      message: nsprobe may not change a webhook configuration's metadata
    - expression: >-
        object.?webhooks.orValue([]).map(hook, hook.name) == oldObject.webhooks.map(hook, hook.name) &&
        object.webhooks.all(hook, oldObject.webhooks.exists(old,
        hook.clientConfig.?service == old.clientConfig.?service && hook.clientConfig.?url == old.clientConfig.?url &&
        dyn(old).all(field, field in dyn(hook)) &&
        dyn(hook).all(field, field == 'clientConfig' || (field in dyn(old) && dyn(hook)[field] == dyn(old)[field]))))
      reason: Forbidden
      message: nsprobe may change nothing in a webhook but its caBundle
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe-certificate
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-certificate") | nindent 4 }}
spec:
  policyName: nsprobe-certificate
  validationActions: [Deny]
{{- end }}
