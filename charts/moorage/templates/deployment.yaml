{{- $name := include "moorage.fullname" . -}}
{{- $controllers := include "moorage.controllers" . | splitList "," -}}
{{- $bootstraps := or (has "cloud-node" $controllers) (has "route" $controllers) -}}
{{- $hostNetwork := ternary .Values.hostNetwork $bootstraps (kindIs "bool" .Values.hostNetwork) -}}
{{- $cloudConf := include "moorage.cloudConf" . -}}
{{- $scraped := or .Values.monitoring.podMonitor (include "moorage.servesOwners" .) -}}
{{- $loopback := and $hostNetwork (not $scraped) (not .Values.clusterAPI.enabled) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "moorage.labelsAndAnnotations" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  {{- if $hostNetwork }}
  # A new Pod needs the port of an old one.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{- include "moorage.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "moorage.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- $annotations := merge (deepCopy .Values.podAnnotations) .Values.commonAnnotations }}
      {{- with $cloudConf }}
      {{- /* Only credentials are read again without a restart. */}}
      {{- $_ := set $annotations "checksum/cloud-config" (sha256sum .) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "moorage.serviceAccountName" . | quote }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if $hostNetwork }}
      hostNetwork: true
      {{- end }}
      dnsPolicy: {{ .Values.dnsPolicy | default (ternary "Default" "ClusterFirst" $hostNetwork) }}
      {{- with .Values.hostAliases }}
      hostAliases: {{- toYaml . | nindent 8 }}
      {{- end }}
      enableServiceLinks: false
      {{- $user := dict "runAsNonRoot" true "runAsUser" 1001 "runAsGroup" 1001 "fsGroup" 1001 "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- mergeOverwrite $user .Values.podSecurityContext | toYaml | nindent 8 }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        {{- if .Values.affinity }}
        {{- toYaml .Values.affinity | nindent 8 }}
        {{- else }}
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              preference:
                matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "moorage.selector" . | nindent 20 }}
        {{- end }}
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists}
        {{- if $bootstraps }}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
        {{- end }}
        {{- with .Values.tolerations }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with .Values.extraInitContainers }}
      initContainers: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: moorage
          {{- $repository := required "set image.repository to your own build of the Dockerfile: no image is published" .Values.image.repository }}
          {{- $image := printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) }}
          image: {{ list $image .Values.image.digest | compact | join "@" | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [moorage, controller]
          args:
            - --controllers={{ join "," $controllers }}
            {{- if .Values.clusterAPI.enabled }}
            - --webhook-port=9443
            - --webhook-cert-dir=/etc/webhook
            {{- else }}
            - {{ printf "--cloud-config=/etc/config/%s" .Values.cloudConfig.key | quote }}
            {{- end }}
            {{- $given := dict "cluster-name" .Values.clusterName "cluster-id" .Values.clusterID "cluster-cidr" .Values.clusterCIDR "load-balancer-class" .Values.loadBalancerClass }}
            {{- range $flag, $value := $given }}
            {{- with $value }}
            {{- /* The kubelet would expand $(NAME). */}}
            - {{ printf "--%s=%s" $flag (replace "$" "$$" .) | quote }}
            {{- end }}
            {{- end }}
            - --leader-elect-resource-name={{ include "moorage.leaseName" . }}
            - --leader-elect-resource-namespace={{ include "moorage.leaseNamespace" . }}
            - --bind-address={{ ternary "127.0.0.1" "0.0.0.0" $loopback }}
            - --secure-port={{ .Values.port }}
            - --logging-format={{ .Values.logging.format }}
            - --v={{ .Values.logging.verbosity }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: https, containerPort: {{ .Values.port }}}
            {{- if .Values.clusterAPI.enabled }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          {{- range $probe, $path := dict "livenessProbe" "/healthz" "readinessProbe" "/readyz" }}
          {{- $given := get $.Values $probe }}
          {{- $own := dict "timeoutSeconds" 5 "failureThreshold" 6 }}
          {{- if not (pick $given "httpGet" "tcpSocket" "exec" "grpc") }}
          {{- $get := dict "port" "https" "path" $path "scheme" "HTTPS" }}
          {{- $_ := set $own "httpGet" (merge $get (ternary (dict "host" "127.0.0.1") dict $loopback)) }}
          {{- end }}
          {{ $probe }}: {{- mergeOverwrite $own $given | toYaml | nindent 12 }}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          {{- $confined := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
          securityContext: {{- mergeOverwrite $confined .Values.securityContext | toYaml | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: secret, mountPath: /etc/{{ ternary "webhook" "config" .Values.clusterAPI.enabled }}, readOnly: true}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 16Mi}}
        - name: secret
          secret:
            defaultMode: 288  # 0440
            {{- if .Values.clusterAPI.enabled }}
            secretName: {{ $name }}-webhook
            {{- else }}
            secretName: {{ ternary .Values.cloudConfig.secretName $name (empty $cloudConf) | quote }}
            {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
