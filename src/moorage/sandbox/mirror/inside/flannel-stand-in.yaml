# A stand-in for Flannel, which neither Debian nor conda-forge has. vxlan.py is the program in its image.
apiVersion: v1
kind: ServiceAccount
metadata: {name: flannel-stand-in, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: flannel-stand-in}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: flannel-stand-in}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: flannel-stand-in}
subjects:
  - {kind: ServiceAccount, name: flannel-stand-in, namespace: kube-system}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: flannel-stand-in, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: flannel-stand-in}
  template:
    metadata:
      labels: {app: flannel-stand-in}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: flannel-stand-in
      tolerations:
        - {operator: Exists, effect: NoSchedule}
      containers:
        - name: vxlan
          image: moorage/flannel-stand-in:1
          env:
            # The user data replaces this range, which is the one in Flannel's manifest.
            - {name: POD_NETWORK, value: 10.244.0.0/16}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [NET_ADMIN, NET_RAW]}
          volumeMounts:
            - {name: cni, mountPath: /etc/cni/net.d}
      volumes:
        - name: cni
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
