{{- if and .Values.ingressClass.create (has "ingress" .Values.controllers) }}
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ .Values.ingressClass.name | quote }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: {{ .Values.ingressClass.default | quote }}
    {{- range $name, $value := merge (deepCopy .Values.ingressClass.annotations) .Values.commonAnnotations }}
    {{ $name | quote }}: {{ $value | toString | quote }}
    {{- end }}
spec:
  controller: moorage/ingress
{{- end }}
