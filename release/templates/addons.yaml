apiVersion: v1
kind: Secret
metadata:
  name: ${CLUSTER_NAME}-cloud-config
  labels:
    clusterctl.cluster.x-k8s.io/move: "true"
data:
  clouds.yaml: ${OPENSTACK_CLOUD_YAML_B64}
  cacert: ${OPENSTACK_CLOUD_CACERT_B64:=Cg==}
---
# Runs Moorage inside the cluster, as its cloud controller.
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: ${CLUSTER_NAME}-moorage
spec:
  strategy: Reconcile
  clusterSelector:
    matchLabels:
      moorage/cloud-controller: "${CLUSTER_NAME}"
  resources:
    # The provider writes this one, for each Cluster that has the label above.
    - kind: ConfigMap
      name: ${CLUSTER_NAME}-moorage-cluster-id
    - kind: Secret
      name: ${CLUSTER_NAME}-moorage-config
    - kind: ConfigMap
      name: ${CLUSTER_NAME}-moorage
---
apiVersion: v1
kind: Secret
metadata:
  name: ${CLUSTER_NAME}-moorage-config
type: addons.cluster.x-k8s.io/resource-set
stringData:
  manifest.yaml: |
    apiVersion: v1
    kind: Secret
    metadata:
      name: cloud-config
      namespace: kube-system
    data:
      clouds.yaml: ${OPENSTACK_CLOUD_YAML_B64}
      cacert: ${OPENSTACK_CLOUD_CACERT_B64:=Cg==}
    stringData:
      cloud.conf: |
        [Global]
        use-clouds = true
        clouds-file = /etc/config/clouds.yaml
        cloud = "${OPENSTACK_CLOUD}"
        ca-file = /etc/config/cacert
        [LoadBalancer]
        floating-network-id = ${OPENSTACK_EXTERNAL_NETWORK_ID}
        create-monitor = true
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ${CLUSTER_NAME}-moorage
data:
  manifest.yaml: |
    # include cloud-controller
