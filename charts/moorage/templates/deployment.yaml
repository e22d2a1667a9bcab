{{- $name := include "moorage.fullname" . -}}
{{- $controllers := include "moorage.controllers" . | splitList "," -}}
{{- $bootstraps := or (has "cloud-node" $controllers) (has "route" $controllers) -}}
{{- $hostNetwork := ternary .Values.hostNetwork $bootstraps (kindIs "bool" .Values.hostNetwork) -}}
{{- $loopback := and $hostNetwork (not .Values.monitoring.podMonitor) (not .Values.clusterAPI.enabled) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "moorage.labels" . | nindent 4 }}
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
      {{- $annotations := deepCopy .Values.podAnnotations }}
      {{- with .Values.cloudConfig.contents }}
      {{- /* Only credentials are read again without a restart. */}}
      {{- $_ := set $annotations "checksum/cloud-config" (sha256sum .) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- if $hostNetwork }}
      hostNetwork: true
      dnsPolicy: Default
      {{- end }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        runAsGroup: 1001
        fsGroup: 1001
        seccompProfile: {type: RuntimeDefault}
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
      containers:
        - name: moorage
          {{- $repository := required "set image.repository to your own build of the Dockerfile: no image is published" .Values.image.repository }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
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
          {{ $probe }}:
            httpGet:
              {{- if $loopback }}
              host: 127.0.0.1
              {{- end }}
              port: https
              path: {{ $path }}
              scheme: HTTPS
            timeoutSeconds: 5
            failureThreshold: 6
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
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
            secretName: {{ ternary .Values.cloudConfig.secretName $name (empty .Values.cloudConfig.contents) | quote }}
            {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
