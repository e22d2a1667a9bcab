# A cluster of the ClusterClass moorage, on a stock Debian or Ubuntu cloud image.
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: "${CLUSTER_NAME}"
  labels:
    moorage/cloud-controller: "${CLUSTER_NAME}"
spec:
  clusterNetwork:
    pods:
      cidrBlocks: [10.244.0.0/16]
  topology:
    classRef:
      name: moorage
    version: ${KUBERNETES_VERSION}
    controlPlane:
      replicas: ${CONTROL_PLANE_MACHINE_COUNT}
    workers:
      machineDeployments:
        - class: default-worker
          name: md-0
          replicas: ${WORKER_MACHINE_COUNT}
    variables:
      - name: identityRef
        value:
          name: ${CLUSTER_NAME}-cloud-config
          cloudName: "${OPENSTACK_CLOUD}"
      - name: externalNetworkID
        value: ${OPENSTACK_EXTERNAL_NETWORK_ID}
      - name: dnsNameservers
        value: [${OPENSTACK_DNS_NAMESERVERS:= }]
      - name: allowedCIDRs
        value: ${OPENSTACK_API_SERVER_ALLOWED_CIDRS:=[]}
      - name: image
        value: "${OPENSTACK_IMAGE_NAME}"
      - name: controlPlaneFlavor
        value: "${OPENSTACK_CONTROL_PLANE_MACHINE_FLAVOR}"
      - name: workerFlavor
        value: "${OPENSTACK_NODE_MACHINE_FLAVOR}"
      - name: sshKeyName
        value: ${OPENSTACK_SSH_KEY_NAME:=""}
      - name: downloads
        value: ${MOORAGE_DOWNLOADS:=null}
---
# include addons
