{{/* Names do not follow the release: a node must have one writer, so a second release has to collide with the first. */}}

{{- define "nsprobe.selector" -}}
app.kubernetes.io/name: nsprobe
{{- end }}

{{/* Takes the user's labels, which cannot replace the one that selectors depend on. */}}
{{- define "nsprobe.labels" -}}
{{ toYaml (merge (include "nsprobe.selector" . | fromYaml) (. | default dict)) }}
{{- end }}

{{- define "nsprobe.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}
