{{/* Short enough for a Service's name with "-webhook" after it. */}}
{{- define "moorage.fullname" -}}
{{- ternary .Release.Name (printf "%s-moorage" .Release.Name) (contains "moorage" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two releases of one name would meet. */}}
{{- define "moorage.globalName" -}}
{{ include "moorage.fullname" . }}:{{ .Release.Namespace }}
{{- end -}}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "moorage.labels" -}}
{{ include "moorage.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "moorage.labelsAndAnnotations" -}}
labels: {{- include "moorage.labels" . | nindent 2 }}
{{- with .Values.commonAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "moorage.serviceAccountName" -}}
{{- .Values.serviceAccountName | default (include "moorage.fullname" .) -}}
{{- end -}}

{{/* Not empty if the metrics that name owners are served. */}}
{{- define "moorage.servesOwners" -}}
{{- if ternary .Values.monitoring.owners .Values.monitoring.podMonitor (kindIs "bool" .Values.monitoring.owners) }}true{{ end -}}
{{- end -}}

{{/* The text of cloud.conf, if the chart is to make the Secret. */}}
{{- define "moorage.cloudConf" -}}
{{- $given := .Values.cloudConfig -}}
{{- $given.contents -}}
{{- range $name := list "global" "networking" "loadBalancer" "metadata" "route" "moorage" -}}
  {{- with get $given $name -}}
    {{- if $given.contents -}}
      {{- fail (printf "give cloudConfig.contents or cloudConfig.%s, not both" $name) -}}
    {{- else if not $given.global -}}
      {{- fail (printf "cloudConfig.%s is not added to an existing Secret: give cloudConfig.global too" $name) -}}
    {{- end -}}
    {{- printf "[%s]\n" (title $name) -}}
    {{- range $key, $values := . -}}
      {{- range ternary $values (list $values) (kindIs "slice" $values) -}}
        {{- $text := ternary (toString .) (toJson .) (kindIs "string" .) -}}
        {{- if not (kindIs "invalid" .) -}}
          {{- printf "%s = \"%s\"\n" $key ($text | replace "\\" "\\\\" | replace "\"" "\\\"" | replace "\n" "\\n") -}}
        {{- end -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* The controllers that run, separated by commas. */}}
{{- define "moorage.controllers" -}}
{{- if .Values.clusterAPI.enabled -}}
  {{- if .Values.controllers -}}
    {{- fail "clusterAPI.enabled runs no other controller: install a second release for those" -}}
  {{- end -}}
  cluster-api
{{- else if .Values.loadBalancerClass -}}
  {{- if without .Values.controllers "service" "ingress" "gateway" -}}
    {{- fail "with a loadBalancerClass, OCCM keeps the Nodes and routes: list only service, ingress and gateway" -}}
  {{- end -}}
  {{- .Values.controllers | default (list "service") | join "," -}}
{{- else -}}
  {{- .Values.controllers | default (list "service" "cloud-node" "cloud-node-lifecycle" "route") | join "," -}}
{{- end -}}
{{- end -}}

{{/* The same Lease as the program chooses by itself. */}}
{{- define "moorage.leaseName" -}}
{{- $controllers := include "moorage.controllers" . -}}
{{- if .Values.lease.name -}}
  {{- .Values.lease.name -}}
{{- else if .Values.loadBalancerClass -}}
  {{- $words := regexFindAll "[a-z0-9]+" (.Values.loadBalancerClass | lower | trunc -40) -1 -}}
  {{- concat (list "moorage") $words (list (sha256sum .Values.loadBalancerClass | trunc 8)) | join "-" -}}
{{- else if eq $controllers "cluster-api" -}}
  controller-leader-election-capo
{{- else if not (without (splitList "," $controllers) "ingress" "gateway") -}}
  moorage-{{ ternary "ingress" "gateway" (contains "ingress" $controllers) }}
{{- else -}}
  cloud-controller-manager
{{- end -}}
{{- end -}}

{{- define "moorage.leaseNamespace" -}}
{{- .Values.lease.namespace | default (ternary .Release.Namespace "kube-system" .Values.clusterAPI.enabled) -}}
{{- end -}}
