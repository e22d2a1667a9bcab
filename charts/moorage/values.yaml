image:
  # Required. No image is published: build the Dockerfile and push it to a registry of yours.
  repository: ""
  tag: ""  # the chart's appVersion if empty
  digest: ""  # sha256:..., which then decides
  pullPolicy: IfNotPresent
  pullSecrets: []

# Any of service, cloud-node, cloud-node-lifecycle, route, ingress and gateway. Each brings only the rights that it needs.
# Empty means the first four, or with a loadBalancerClass the first.
controllers: []

# The same as OCCM's --cluster-name. It is part of the resources' names.
clusterName: kubernetes
# Marks this cluster's resources. Empty means the first UID of the Service default/kubernetes.
clusterID: ""
# The Pods' range, or two with a comma. Routes need it.
clusterCIDR: ""
# Serve only the Services of this class, beside OCCM.
loadBalancerClass: ""

cloudConfig:
  # A Secret in the release's namespace, mounted at /etc/config. The defaults are those of OCCM's manifests.
  secretName: cloud-config
  key: cloud.conf
  # If set, the chart makes a Secret of its own with this text instead.
  contents: ""
  # Or with these sections, each of which maps cloud.conf's keys to values. A list repeats its key.
  global: {}
  networking: {}
  loadBalancer: {}
  metadata: {}
  route: {}
  moorage: {}

# Made only if the ingress controller runs.
ingressClass:
  create: true
  name: openstack
  default: false
  # Such as moorage/group, with the settings of that group's load balancer.
  annotations: {}

# Made only if the gateway controller runs. The CRDs of Gateway API have to be installed first.
gatewayClass:
  create: true
  name: openstack
  # Such as internal, source-ranges or proxy-image.
  parameters: {}
# false: that class has no proxy, and the controller may not write Deployments, Services or ConfigMaps.
gatewayProxies: true

# Runs the Cluster API provider and nothing else, so give it a release of its own. It needs cert-manager.
clusterAPI:
  enabled: false
  installCRDs: true

# The Lease. Empty values mean those of the tool that is replaced, so that the two never work at once.
lease:
  name: ""
  namespace: ""

logging:
  format: json
  verbosity: 0

# HTTPS for probes and metrics. It is not OCCM's 10258, so that both can run on one Node during a takeover.
port: 10268

# /metrics asks for no credentials, so with hostNetwork the port is on loopback unless podMonitor or owners is set.
monitoring:
  # These two need the Prometheus operator, which selects them by `labels`.
  podMonitor: false
  alerts: false
  labels: {}
  # Serves the metrics that name owners, and makes a token that may read them and nothing else. null follows podMonitor.
  owners: null
  # A ConfigMap for Grafana's sidecar.
  dashboard: false

# It closes all but the port above and the webhook. It has no effect on Pods with hostNetwork.
networkPolicy:
  enabled: false
  # The peers that may scrape, as in a rule's `from`. Empty means anybody.
  metricsFrom: []
  # If any rule is given, only these hold. They have to admit DNS, the API server and OpenStack.
  egress: []

replicaCount: 2
podDisruptionBudget: true

# null means true if cloud-node or route runs: until they have worked, a cluster has no Pod network and no DNS.
hostNetwork: null
# Empty means the Node's DNS with hostNetwork, and otherwise the cluster's.
dnsPolicy: ""
hostAliases: []

# The name of the account that the chart makes. Empty means that of the Deployment.
serviceAccountName: ""
# On every object.
commonAnnotations: {}

priorityClassName: system-cluster-critical
# Enough for 1,000 Services, by docs/performance.md. There is no limit, since memory grows with their number.
resources:
  requests:
    cpu: 100m
    memory: 192Mi
nodeSelector: {}
# If empty, replicas prefer control plane Nodes, and to be apart.
affinity: {}
# Besides those for control plane Nodes, and for uninitialised Nodes if cloud-node or route runs.
tolerations: []
podLabels: {}
podAnnotations: {}
# Fields of these replace those of the chart's own, which meet the `restricted` standard and probe the port above.
podSecurityContext: {}
securityContext: {}
livenessProbe: {}
readinessProbe: {}

extraArgs: []
extraEnv: []
extraInitContainers: []
extraVolumes: []
extraVolumeMounts: []
