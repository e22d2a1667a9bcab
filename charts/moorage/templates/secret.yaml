{{- if .Values.cloudConfig.contents }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "moorage.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
data:
  {{ .Values.cloudConfig.key | quote }}: {{ b64enc .Values.cloudConfig.contents | quote }}
{{- end }}
