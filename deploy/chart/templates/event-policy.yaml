{{- if .Values.admissionPolicy.enabled -}}
{{- $agent := printf "system:serviceaccount:%s:nsprobe" .Release.Namespace -}}
# `create` on events would let an agent or the controller speak as kubelet, or about a Node. This takes that away.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsprobe-events
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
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
    - name: from-nsprobe
      expression: request.userInfo.username in ['{{ $agent }}', '{{ $agent }}-controller']
  variables:
    - name: component
      expression: "request.userInfo.username == '{{ $agent }}' ? 'nsprobe' : 'nsprobe-controller'"
    # The controller speaks for no node.
    - name: hosts
      expression: >-
        variables.component == 'nsprobe' ?
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) : ['']
  # An Event names its author twice, and readers differ in which they show.
  validations:
    - expression: >-
        object.?source.?component.orValue('') == variables.component &&
        object.?reportingComponent.orValue('') == variables.component
      reason: Forbidden
      message: nsprobe may create Events only as the component nsprobe, and its controller as nsprobe-controller
    - expression: >-
        variables.hosts == [object.?source.?host.orValue('')] &&
        variables.hosts == [object.?reportingInstance.orValue('')]
      reason: Forbidden
      message: an nsprobe agent may create Events only from its own node, with the token of its own pod, and the controller from none
    - expression: >-
        object.involvedObject.?apiVersion.orValue('') == 'v1' && object.involvedObject.?kind.orValue('') == 'Pod' &&
        object.involvedObject.?namespace.orValue('') == request.namespace && !has(object.related)
      reason: Forbidden
      message: nsprobe may create Events only about a Pod in the Event's namespace
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsprobe-events
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  policyName: nsprobe-events
  validationActions: [Deny]
{{- end }}
