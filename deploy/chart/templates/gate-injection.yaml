{{- if and .Values.gateInjection.enabled (not (include "nsprobe.webhookInjectsGates" .)) -}}
{{- $group := "admissionregistration.k8s.io" -}}
{{- $version := ternary "v1" "v1beta1" (not (empty (include "nsprobe.servesPolicyV1" .))) -}}
{{- $included := list -}}
{{- $excluded := list -}}
{{- range .Values.namespaces -}}
{{- $pattern := trimPrefix "!" . | replace "?" "." | replace "*" ".*" -}}
{{- if hasPrefix "!" . }}{{ $excluded = append $excluded $pattern }}{{ else }}{{ $included = append $included $pattern }}{{ end -}}
{{- end -}}
apiVersion: {{ $group }}/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: nsprobe-gates
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  # A pod let in without its gate would take traffic unprobed, and a gate cannot be added later.
  failurePolicy: Fail
  # A webhook may add the annotation after this policy's first turn.
  reinvocationPolicy: IfNeeded
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods]
    {{- range $field := list "namespaceSelector" "objectSelector" }}
    {{- with get $.Values.gateInjection $field }}
    {{ $field }}:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- end }}
  matchConditions:
    - name: has-a-probe
      expression: object.metadata.?annotations.orValue({}).exists(name, name.startsWith('nsprobe.io/'))
    # A gate would keep these pods unready for good.
    - name: can-be-probed
      expression: >-
        !object.spec.?hostNetwork.orValue(false) &&
        object.spec.?os.?name.orValue('linux') == 'linux' &&
        {{- with $included }}
        request.namespace.matches('^({{ join "|" . }})$') &&
        {{- end }}
        {{- with $excluded }}
        !request.namespace.matches('^({{ join "|" . }})$') &&
        {{- end }}
        {{- if not (include "nsprobe.sandboxes" .) }}
        {{- range .Values.unsupportedRuntimeClasses }}
        !object.spec.?runtimeClassName.orValue('').contains('{{ . }}') &&
        {{- end }}
        {{- end }}
        !object.metadata.?annotations[?'kubernetes.io/config.mirror'].hasValue()
  variables:
    - name: texts
      expression: object.metadata.annotations
    - name: gated
      expression: object.spec.?readinessGates.orValue([]).map(gate, gate.conditionType)
    # An annotation of nothing but white space and comments is an absent one.
    - name: content
      expression: r'(?m)^[ \t\x{FEFF}]*[^#\s\x{FEFF}]'
    # CEL cannot parse YAML. Cutting the text into tokens tells the field from the same words in a string or a comment.
    - name: stoppingType
      expression: r'''(?:type *:\s|["']type["']\s*:)(?:\s|#.*\n)*(?:[|>]-?\s+)?["']?(?i:liveness|startup)\b["']?'''
    - name: token
      expression: >-
        variables.stoppingType + r'''|"(?:[^"\\]|\\.)*"|'[^']*'|#.*|[^\s\x{FEFF},:{}\[\]][^\s,{}\[\]]*'''
    - name: missing
      expression: >-
        variables.texts.filter(name,
          name.startsWith('nsprobe.io/') && !(name in variables.gated) &&
          variables.texts[name].matches(variables.content) &&
          !(variables.texts[name].matches(variables.stoppingType) &&
            variables.texts[name].findAll(variables.token).exists(t, t.matches('^' + variables.stoppingType + '$'))))
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.readinessGates) ? [] : [JSONPatch{op: 'add', path: '/spec/readinessGates', value: []}]) +
          variables.missing.map(name, JSONPatch{op: 'add', path: '/spec/readinessGates/-', value: {'conditionType': name}})
---
apiVersion: {{ $group }}/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nsprobe-gates
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe") | nindent 4 }}
spec:
  policyName: nsprobe-gates
{{- end }}
