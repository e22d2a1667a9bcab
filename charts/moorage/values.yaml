image:
  # Required. No image is published: build the Dockerfile and push it to a registry of yours.
  repository: ""
  tag: ""  # the chart's appVersion if empty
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

# Both need the Prometheus operator. /metrics asks for no credentials: with hostNetwork it is served on
# loopback alone unless podMonitor is set.
monitoring:
  podMonitor: false
  alerts: false
  labels: {}

replicaCount: 2
podDisruptionBudget: true

# null means true if cloud-node or route runs: until they have worked, a cluster has no Pod network and no DNS.
hostNetwork: null

priorityClassName: system-cluster-critical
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

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
