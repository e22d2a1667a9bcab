# A cluster on an image that has Kubernetes installed, as those of image-builder do.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  labels:
    moorage/cloud-controller: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [10.244.0.0/16] # Flannel's manifest names it too
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: ${CLUSTER_NAME}-control-plane
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: OpenStackCluster
    name: "${CLUSTER_NAME}"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackCluster
metadata:
  name: "${CLUSTER_NAME}"
spec:
  identityRef:
    name: ${CLUSTER_NAME}-cloud-config
    cloudName: "${OPENSTACK_CLOUD}"
  externalNetwork:
    id: ${OPENSTACK_EXTERNAL_NETWORK_ID}
  managedSubnets:
    - cidr: 10.6.0.0/24
      dnsNameservers: [${OPENSTACK_DNS_NAMESERVERS:= }]
  apiServer:
    managedLoadBalancer:
      enabled: true
      allowedCIDRs: ${OPENSTACK_API_SERVER_ALLOWED_CIDRS:=[]}
  managedSecurityGroups:
    clusterNodesSecurityGroupRules:
      - name: vxlan
        description: Flannel
        direction: ingress
        protocol: udp
        portRangeMin: 8472
        portRangeMax: 8472
        remoteManagedGroups: [controlplane, worker]
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  name: ${CLUSTER_NAME}-control-plane
spec:
  version: ${KUBERNETES_VERSION}
  replicas: ${CONTROL_PLANE_MACHINE_COUNT}
  machineTemplate:
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: ${CLUSTER_NAME}-control-plane
  kubeadmConfigSpec:
    clusterConfiguration:
      controllerManager:
        extraArgs:
          - {name: cloud-provider, value: external}
    initConfiguration: &registration
      nodeRegistration:
        kubeletExtraArgs:
          - {name: cloud-provider, value: external}
          - {name: provider-id, value: "openstack:///{{ v1.instance_id }}"}
          # Without this, a Node has no address until the cloud controller runs, which needs a Node to run on.
          - {name: node-ip, value: 0.0.0.0}
    joinConfiguration: *registration
    postKubeadmCommands:
      # Only the first control plane has that file, so a later one never undoes an upgrade of the network.
      - |
        if [ -f /run/kubeadm/kubeadm.yaml ]; then
          for try in $(seq 60); do
            kubectl --kubeconfig=/etc/kubernetes/admin.conf apply --server-side \
              --filename='${MOORAGE_NETWORKING_MANIFEST:=@FLANNEL@}' && break
            sleep 10
          done
        fi
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-control-plane
spec:
  template:
    spec:
      flavor: {filter: {name: "${OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR}"}}
      image: {filter: {name: "${OPENSTACK_IMAGE_NAME}"}}
      sshKeyName: ${OPENSTACK_SSH_KEY_NAME:=""}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  clusterName: "${CLUSTER_NAME}"
  replicas: ${WORKER_MACHINE_COUNT}
  template:
    spec:
      clusterName: "${CLUSTER_NAME}"
      version: ${KUBERNETES_VERSION}
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: ${CLUSTER_NAME}-md-0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: OpenStackMachineTemplate
        name: ${CLUSTER_NAME}-md-0
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
            - {name: provider-id, value: "openstack:///{{ v1.instance_id }}"}
            - {name: node-ip, value: 0.0.0.0}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata:
  name: ${CLUSTER_NAME}-md-0
spec:
  template:
    spec:
      flavor: {filter: {name: "${OPENSTACK_NODE_MACHINE_FLAVOR}"}}
      image: {filter: {name: "${OPENSTACK_IMAGE_NAME}"}}
      sshKeyName: ${OPENSTACK_SSH_KEY_NAME:=""}
---
# include addons
