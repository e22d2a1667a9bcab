{{- if and .Values.gatewayClass.create (has "gateway" .Values.controllers) }}
{{- $parameters := printf "%s-gateway" (include "moorage.fullname" .) }}
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ .Values.gatewayClass.name | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
spec:
  controllerName: moorage/gateway
  parametersRef: {group: "", kind: ConfigMap, namespace: {{ .Release.Namespace | quote }}, name: {{ $parameters | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $parameters | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
data:
  proxy: {{ and .Values.gatewayProxies (dig "proxy" true .Values.gatewayClass.parameters) | toString | quote }}
  {{- range $name, $value := omit .Values.gatewayClass.parameters "proxy" }}
  {{- /* Helm reads every number as a float, and would write a large one with an exponent. */}}
  {{ $name | quote }}: {{ ternary (int64 $value) $value (kindIs "float64" $value) | toString | quote }}
  {{- end }}
{{- end }}
