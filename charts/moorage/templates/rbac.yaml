{{- $controllers := include "moorage.controllers" . | splitList "," -}}
{{- $balances := or (has "service" $controllers) (has "ingress" $controllers) (has "gateway" $controllers) -}}
{{- $keepsID := and (not .Values.clusterID) $balances -}}
{{- $leaseElsewhere := ne (include "moorage.leaseNamespace" .) "kube-system" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "moorage.serviceAccountName" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "moorage.globalName" . | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  {{- if not .Values.clusterID }}
  # Its first UID identifies the cluster.
  - {apiGroups: [""], resources: [services], resourceNames: [kubernetes], verbs: [list, watch]}
  {{- end }}
  {{- if include "moorage.servesOwners" . }}
  # Whether a scraper may read the metrics that name owners
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  {{- end }}
  {{- if has "service" $controllers }}
  # service
  - {apiGroups: [""], resources: [services], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  {{- end }}
  {{- if $balances }}
  # Pod members, and their readiness gates
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- end }}
  {{- if has "cloud-node" $controllers }}
  # cloud-node
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if has "cloud-node-lifecycle" $controllers }}
  # cloud-node-lifecycle
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch, patch, delete]}
  {{- end }}
  {{- if has "route" $controllers }}
  # route
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- if has "ingress" $controllers }}
  # ingress; it reads Events to notice an octavia-ingress-controller that is still running
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch, patch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services, nodes, events], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  {{- end }}
  {{- if has "gateway" $controllers }}
  # gateway
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways, httproutes, tcproutes, udproutes, referencegrants]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, gatewayclasses/status, gateways/status, httproutes/status, tcproutes/status, udproutes/status]
    verbs: [patch]
  - {apiGroups: [""], resources: [nodes, namespaces, secrets], verbs: [list, watch]}
  # Each Gateway's proxy is in that Gateway's namespace.
  {{- $verbs := ternary "[list, watch, create, patch, delete]" "[list, watch]" .Values.gatewayProxies }}
  - {apiGroups: [""], resources: [services, configmaps], verbs: {{ $verbs }}}
  - {apiGroups: [apps], resources: [deployments], verbs: {{ $verbs }}}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: {{ $verbs }}}
  {{- end }}
  {{- if has "cluster-api" $controllers }}
  # cluster-api
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusters, openstackmachines, openstackmachinetemplates, openstackfloatingippools]
    verbs: [get, list, watch, patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - openstackclusters/status
      - openstackmachines/status
      - openstackmachinetemplates/status
      - openstackservers/status
      - openstackfloatingippools/status
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackclusteridentities]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [openstackservers]
    verbs: [get, list, watch, patch, delete]
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters, machines], verbs: [get, list, watch]}
  - {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddressclaims/status], verbs: [patch]}
  - {apiGroups: [ipam.cluster.x-k8s.io], resources: [ipaddresses], verbs: [list, watch, create, patch]}
  - {apiGroups: [openstack.k-orc.cloud], resources: [images], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, create, patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "moorage.globalName" . | quote }}
  namespace: {{ include "moorage.leaseNamespace" . | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
rules:
  # A create cannot be limited to one name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "moorage.leaseName" . | quote }}]
    verbs: [get, update]
  {{- if and $keepsID (not $leaseElsewhere) }}
  # All releases keep the cluster's id in this one.
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [moorage-cluster-id], verbs: [get, update]}
  {{- end }}
{{- range $kind := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "moorage.globalName" $ | quote }}
  {{- if eq $kind "Role" }}
  namespace: {{ include "moorage.leaseNamespace" $ | quote }}
  {{- end }}
  {{- include "moorage.labelsAndAnnotations" $ | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "moorage.globalName" $ | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "moorage.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- if and $keepsID $leaseElsewhere }}
---
# The Lease with the cluster's id is in kube-system, wherever the release's own is.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "moorage.globalName" . | quote }}
  namespace: kube-system
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [moorage-cluster-id], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "moorage.globalName" . | quote }}
  namespace: kube-system
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "moorage.globalName" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "moorage.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
