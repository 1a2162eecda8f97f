{{- if .Values.admissionPolicy.enabled -}}
{{- $agent := printf "system:serviceaccount:%s:nsprobe" .Release.Namespace -}}
# `patch` on pods/status would let an agent or the controller change any pod's labels, IPs and readiness. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    - name: from-nsprobe
      expression: request.userInfo.username in ['{{ $agent }}', '{{ $agent }}-controller']
  variables:
    - name: isController
      expression: request.userInfo.username == '{{ $agent }}-controller'
    - name: agentNodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - name: before
      expression: oldObject.status.?conditions.orValue([])
    - name: othersBefore
      expression: variables.before.filter(c, !c.type.startsWith('nsprobe.io/'))
    - name: othersAfter
      expression: object.status.?conditions.orValue([]).filter(c, !c.type.startsWith('nsprobe.io/'))
  # The API server itself discards changes to the spec on this subresource.
  validations:
    - expression: variables.isController || (has(oldObject.spec.nodeName) && variables.agentNodes == [oldObject.spec.nodeName])
      reason: Forbidden
      message: an nsprobe agent may write only to pods on its own node, with the token of its own pod
    # dyn() walks the fields as a map, which covers those that later versions of Kubernetes add.
    # managedFields is the API server's record of this very write.
    - expression: >-
        dyn(oldObject.metadata).all(field, field == 'managedFields' || field in dyn(object.metadata)) &&
        dyn(object.metadata).all(field, field == 'managedFields' ||
        (field in dyn(oldObject.metadata) && dyn(object.metadata)[field] == dyn(oldObject.metadata)[field]))
      reason: Forbidden
      message: nsprobe may not change a pod's metadata
    - expression: >-
        dyn(oldObject.status).all(field, field == 'conditions' || field in dyn(object.status)) &&
        dyn(object.status).all(field, field == 'conditions' ||
        (field in dyn(oldObject.status) && dyn(object.status)[field] == dyn(oldObject.status)[field]))
      reason: Forbidden
      message: nsprobe may change nothing in a pod's status but conditions
    # A strategic merge can reorder a list in which a type is repeated, so order is not compared.
    - expression: >-
        variables.othersAfter == variables.othersBefore ||
        (size(variables.othersAfter) == size(variables.othersBefore) &&
        sets.equivalent(variables.othersAfter, variables.othersBefore))
      reason: Forbidden
      message: nsprobe may change only conditions whose type starts with nsprobe.io/
    # Only the first condition of a type counts, so a True must not take the place of another one's repeat either.
    - expression: >-
        !variables.isController ||
        object.status.?conditions.orValue([]).all(c, c.status != 'True' || !c.type.startsWith('nsprobe.io/') ||
        (variables.before.exists(old, old.type == c.type) &&
        variables.before.all(old, old.type != c.type || (old.status == 'True' &&
        (old == c || (c.?reason.orValue('') == 'Unverified' && old.?lastProbeTime == c.?lastProbeTime))))))
      reason: Forbidden
      message: nsprobe's controller may set no condition True, and may change a True only to Unverified
    - expression: >-
        !variables.isController ||
        variables.before.all(old, old.?reason.orValue('') != 'Released' || old in object.status.?conditions.orValue([]))
      reason: Forbidden
      message: nsprobe's controller may not change a condition that is Released
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  policyName: nsprobe
  validationActions: [Deny]
{{- end }}
