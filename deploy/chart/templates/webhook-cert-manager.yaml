{{- if and .Values.webhook.enabled (eq (include "nsprobe.certificateSource" .) "cert-manager") -}}
{{- if not .Values.webhook.issuerRef -}}
# A CA of its own, so that the API server still trusts the old certificate while the pods take up a renewed one.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: nsprobe-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nsprobe-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
spec:
  isCA: true
  commonName: nsprobe-ca
  duration: 87600h
  secretName: nsprobe-ca
  issuerRef: { name: nsprobe-self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: nsprobe-ca
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
spec:
  ca: { secretName: nsprobe-ca }
---
{{ end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nsprobe-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "nsprobe.labels" (list $ "nsprobe-webhook") | nindent 4 }}
spec:
  dnsNames: [nsprobe-webhook.{{ .Release.Namespace }}.svc]
  secretName: nsprobe-webhook-issued
  issuerRef: {{ toJson (.Values.webhook.issuerRef | default (dict "name" "nsprobe-ca")) }}
{{- end }}
