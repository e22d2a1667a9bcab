{{- if .Values.clusterAPI.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "moorage.fullname" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
spec:
  # The controller cannot fill its caches, and so become ready, until the webhook converts for it.
  publishNotReadyAddresses: true
  selector: {{- include "moorage.selector" . | nindent 4 }}
  ports: [{name: webhook, port: 443, targetPort: webhook}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ include "moorage.fullname" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ include "moorage.fullname" . }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
spec:
  secretName: {{ include "moorage.fullname" . }}-webhook
  dnsNames: [{{ include "moorage.fullname" . }}-webhook.{{ .Release.Namespace }}.svc]
  issuerRef: {kind: Issuer, name: {{ include "moorage.fullname" . }}-webhook}
{{- end }}
