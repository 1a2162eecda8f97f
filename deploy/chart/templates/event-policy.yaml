{{- if .Values.admissionPolicy.enabled -}}
# `create` on events would let an agent speak as kubelet, or about a Node. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe-events
  labels:
    {{- include "nsprobe.selector" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # An Event of events.k8s.io, should another role allow one, is converted and checked too.
    matchPolicy: Equivalent
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [events]
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:nsprobe'
  variables:
    - name: agentNodes
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
  # An Event names its author twice, and readers differ in which they show.
  validations:
    - expression: >-
        object.?source.?component.orValue('') == 'nsprobe' && object.?reportingComponent.orValue('') == 'nsprobe'
      reason: Forbidden
      message: an nsprobe agent may create Events only as the component nsprobe
    - expression: >-
        variables.agentNodes == [object.?source.?host.orValue('')] &&
        variables.agentNodes == [object.?reportingInstance.orValue('')]
      reason: Forbidden
      message: an nsprobe agent may create Events only from its own node, with the token of its own pod
    - expression: >-
        object.involvedObject.?apiVersion.orValue('') == 'v1' && object.involvedObject.?kind.orValue('') == 'Pod' &&
        object.involvedObject.?namespace.orValue('') == request.namespace && !has(object.related)
      reason: Forbidden
      message: an nsprobe agent may create Events only about a Pod in the Event's namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe-events
  labels:
    {{- include "nsprobe.selector" . | nindent 4 }}
spec:
  policyName: nsprobe-events
  validationActions: [Deny]
{{- end }}
