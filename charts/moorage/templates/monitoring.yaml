{{- define "moorage.monitoringMetadata" -}}
name: {{ include "moorage.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "moorage.labels" . | nindent 2 }}
  {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with .Values.commonAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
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
    {{- if include "moorage.servesOwners" . }}
    - port: https
      scheme: https
      path: /metrics/owners
      tlsConfig: {insecureSkipVerify: true}  # so the token is one that opens nothing else
      authorization:
        credentials: {name: {{ include "moorage.fullname" . }}-metrics, key: token}
      relabelings: [{sourceLabels: [__metrics_path__], targetLabel: metrics_path}]
    {{- end }}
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
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "moorage.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  {{- $metadata := include "moorage.labelsAndAnnotations" . | fromYaml }}
  {{- merge $metadata (dict "labels" (dict "grafana_dashboard" "1")) | toYaml | nindent 2 }}
data:
  moorage.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
