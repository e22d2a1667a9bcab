{{- $text := include "moorage.cloudConf" . }}
{{- if $text }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "moorage.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
data:
  {{ .Values.cloudConfig.key | quote }}: {{ b64enc $text | quote }}
{{- end }}
