{{- define "moorage.monitoringMetadata" -}}
name: {{ include "moorage.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "moorage.labels" . | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{- if .Values.monitoring.podMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "moorage.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "moorage.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: https
      scheme: https
      tlsConfig: {insecureSkipVerify: true}  # the certificate is self-signed, and no credential is sent
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "moorage.monitoringMetadata" . | nindent 2 }}
spec:
  {{- $job := printf "job=\"%s/%s\"" .Release.Namespace (include "moorage.fullname" .) }}
  {{- .Files.Get "alerts.yaml" | replace "job=\"moorage\"" $job | nindent 2 }}
{{- end }}
