# Clusters on a stock Debian or Ubuntu cloud image. Each Node installs its version of Kubernetes when it boots.
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: moorage
spec:
  infrastructure:
    templateRef:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
      kind: OpenStackClusterTemplate
      name: moorage
  controlPlane:
    templateRef:
      apiVersion: controlplane.cluster.x-k8s.io/v1beta2
      kind: KubeadmControlPlaneTemplate
      name: moorage
    machineInfrastructure: &machines
      templateRef:
        apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
        kind: OpenStackMachineTemplate
        name: moorage
    healthCheck: &health
      checks:
        nodeStartupTimeoutSeconds: 1200
        unhealthyNodeConditions:
          - {type: Ready, status: Unknown, timeoutSeconds: 300}
          - {type: Ready, status: "False", timeoutSeconds: 600}
  workers:
    machineDeployments:
      - class: default-worker
        bootstrap:
          templateRef:
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            name: moorage
        infrastructure: *machines
        healthCheck: *health

  variables:
    - name: identityRef
      required: true
      schema:
        openAPIV3Schema:
          description: The credentials, as in an OpenStackCluster.
          type: object
          required: [name, cloudName]
          properties:
            name: {type: string}
            cloudName: {type: string}
            type: {type: string, enum: [Secret, ClusterIdentity]}
    - name: externalNetworkID
      required: true
      schema:
        openAPIV3Schema: {description: The network of the router's gateway and of floating IPs., type: string}
    - name: subnetCIDR
      required: false
      schema:
        openAPIV3Schema: {description: The Nodes' range., type: string, default: 10.6.0.0/24}
    - name: dnsNameservers
      required: false
      schema:
        openAPIV3Schema: {description: The Nodes' name servers., type: array, items: {type: string}, default: []}
    - name: allowedCIDRs
      required: false
      schema:
        openAPIV3Schema:
          description: The ranges that may reach the API; if none, anybody may. Include the management cluster's.
          type: array
          items: {type: string}
          default: []
    - name: allowAllInClusterTraffic
      required: false
      schema:
        openAPIV3Schema:
          description: Opens all ports between the Nodes, for another Pod network than Flannel.
          type: boolean
          default: false
    - name: image
      required: true
      schema:
        openAPIV3Schema: {description: The name of a Debian or Ubuntu cloud image., type: string}
    - name: controlPlaneFlavor
      required: true
      schema:
        openAPIV3Schema: {description: The name of the control plane's flavor., type: string}
    - name: workerFlavor
      required: true
      schema:
        openAPIV3Schema: {description: The name of the workers' flavor., type: string}
    - name: sshKeyName
      required: false
      schema:
        openAPIV3Schema: {description: The name of a key pair in Nova., type: string, default: ""}
    - name: downloads
      required: false
      schema:
        openAPIV3Schema:
          description: Where Nodes fetch their software.
          type: object
          default: {}
          properties:
            # Each URL is written between quotes in a script, so it can hold none.
            kubernetesReleases:
              <<: &url {type: string, pattern: "^(https?://[A-Za-z0-9._~:/?&=%@+-]+)?$"}
              description: Has VERSION/bin/linux/ARCH/kubeadm, kubelet and kubectl.
              default: "@KUBERNETES_RELEASES@"
            cniPluginsReleases:
              <<: *url
              description: Has the releases of the CNI plugins.
              default: "@CNI_PLUGINS_RELEASES@"
            networkingManifest:
              <<: *url
              description: The Pod network, which is applied once. If it is empty, you install one.
              default: "@FLANNEL@"
            aptMirror:
              <<: *url
              description: A mirror of the image's packages.
              default: ""
            registryMirror:
              <<: *url
              description: A mirror of all container registries.
              default: ""
            mirrorCA:
              description: The PEM certificate of the mirrors' authority.
              type: string
              default: ""

  patches:
    - name: cluster
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: OpenStackClusterTemplate
            matchResources: {infrastructureCluster: true}
          jsonPatches:
            - {op: add, path: /spec/template/spec/identityRef, valueFrom: {variable: identityRef}}
            - op: add
              path: /spec/template/spec/externalNetwork
              valueFrom: {template: "id: {{ toJson .externalNetworkID }}"}
            - op: add
              path: /spec/template/spec/managedSubnets
              valueFrom:
                template: |
                  - cidr: {{ toJson .subnetCIDR }}
                    dnsNameservers: {{ toJson .dnsNameservers }}
            - op: add
              path: /spec/template/spec/apiServer/managedLoadBalancer/allowedCIDRs
              valueFrom: {variable: allowedCIDRs}
            - op: add
              path: /spec/template/spec/managedSecurityGroups/allowAllInClusterTraffic
              valueFrom: {variable: allowAllInClusterTraffic}
    - name: servers
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: OpenStackMachineTemplate
            matchResources:
              controlPlane: true
              machineDeploymentClass: &workers {names: [default-worker]}
          jsonPatches:
            - {op: add, path: /spec/template/spec/image/filter/name, valueFrom: {variable: image}}
            - {op: add, path: /spec/template/spec/sshKeyName, valueFrom: {variable: sshKeyName}}
            - op: add
              path: /spec/template/spec/flavor/filter/name
              valueFrom:
                template: "{{ toJson (ternary .controlPlaneFlavor .workerFlavor (empty .builtin.machineDeployment)) }}"
    - name: settings
      definitions:
        - selector: &control-plane
            apiVersion: controlplane.cluster.x-k8s.io/v1beta2
            kind: KubeadmControlPlaneTemplate
            matchResources: {controlPlane: true}
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom: &settings
                template: |
                  {{- $version := (.builtin.machineDeployment | default .builtin.controlPlane).version }}
                  path: /etc/moorage/settings
                  content: |
                    VERSION='{{ $version }}'
                    KUBERNETES='{{ trimSuffix "/" .downloads.kubernetesReleases }}/{{ $version }}/bin/linux'
                    CNI_PLUGINS='{{ trimSuffix "/" .downloads.cniPluginsReleases }}/@CNI_PLUGINS_ARCHIVE@'
                    NETWORKING_MANIFEST='{{ .downloads.networkingManifest }}'
                    POD_CIDR='{{ first .builtin.cluster.network.pods }}'
                    APT_MIRROR='{{ trimSuffix "/" .downloads.aptMirror }}'
                    MIRROR_CA={{ if .downloads.mirrorCA }}yes{{ end }}
                    IMAGES=
                    CNI_TEMPLATE=
        - selector: &worker
            apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
            kind: KubeadmConfigTemplate
            matchResources: {machineDeploymentClass: *workers}
          jsonPatches:
            - {op: add, path: /spec/template/spec/files/-, valueFrom: *settings}
    - name: registry-mirror
      enabledIf: "{{ not (empty .downloads.registryMirror) }}"
      definitions:
        - selector: *control-plane
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom: &hosts
                template: |
                  path: /etc/containerd/certs.d/_default/hosts.toml
                  content: |
                    [host."{{ .downloads.registryMirror }}"]
                    capabilities = ["pull", "resolve"]
        - selector: *worker
          jsonPatches:
            - {op: add, path: /spec/template/spec/files/-, valueFrom: *hosts}
    - name: mirror-ca
      enabledIf: "{{ not (empty .downloads.mirrorCA) }}"
      definitions:
        - selector: *control-plane
          jsonPatches:
            - op: add
              path: /spec/template/spec/kubeadmConfigSpec/files/-
              valueFrom: &authority
                template: |
                  path: /usr/local/share/ca-certificates/moorage-mirror.crt
                  encoding: base64
                  content: {{ b64enc .downloads.mirrorCA }}
        - selector: *worker
          jsonPatches:
            - {op: add, path: /spec/template/spec/files/-, valueFrom: *authority}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackClusterTemplate
metadata:
  name: moorage
spec:
  template:
    spec:
      identityRef: {name: patched, cloudName: patched}
      apiServer:
        managedLoadBalancer: {enabled: true}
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
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: OpenStackMachineTemplate
metadata:
  name: moorage
spec:
  template:
    spec:
      flavor: {filter: {name: patched}}
      image: {filter: {name: patched}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: moorage
spec:
  template:
    spec:
      kubeadmConfigSpec:
        clusterConfiguration:
          controllerManager:
            extraArgs:
              - {name: cloud-provider, value: external}
        initConfiguration: &registration
          nodeRegistration:
            kubeletExtraArgs:
              - {name: cloud-provider, value: external}
              # Without this, a Node has no address until the cloud controller runs, which needs a Node to run on.
              - {name: node-ip, value: 0.0.0.0}
        joinConfiguration: *registration
        preKubeadmCommands:
          - bash /etc/moorage/bootstrap.sh install
        postKubeadmCommands:
          # Only the first control plane has that file, so a later one never undoes an upgrade of the network.
          - if [ -f /run/kubeadm/kubeadm.yaml ]; then bash /etc/moorage/bootstrap.sh network; fi
        files:
          # include node-files
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: moorage
spec:
  template:
    spec:
      joinConfiguration:
        nodeRegistration:
          kubeletExtraArgs:
            - {name: cloud-provider, value: external}
            - {name: node-ip, value: 0.0.0.0}
      preKubeadmCommands:
        - bash /etc/moorage/bootstrap.sh install
      files:
        # include node-files
