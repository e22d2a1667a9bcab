{{- if include "moorage.servesOwners" . }}
{{- $name := printf "%s-metrics" (include "moorage.fullname" .) }}
{{- $globalName := printf "%s:metrics" (include "moorage.globalName" .) }}
# A token that may read the metrics that name owners, and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
  annotations: {{- merge (dict "kubernetes.io/service-account.name" $name) .Values.commonAnnotations | toYaml | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $globalName | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
rules:
  - {nonResourceURLs: [/metrics/owners], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $globalName | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $globalName | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
