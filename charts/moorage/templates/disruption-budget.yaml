{{- if .Values.podDisruptionBudget }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "moorage.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "moorage.selector" . | nindent 6 }}
{{- end }}
