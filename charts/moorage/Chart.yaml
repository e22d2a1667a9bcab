apiVersion: v2
name: moorage
description: OpenStack load balancers, Nodes, routes, Ingresses and Cluster API machines for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [openstack, octavia, cloud-controller-manager, ingress, cluster-api]
