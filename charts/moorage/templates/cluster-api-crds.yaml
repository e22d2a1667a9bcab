{{- /* Generated: python -m moorage.frontends.clusterapi.api.crds */}}
{{- if and .Values.clusterAPI.enabled .Values.clusterAPI.installCRDs }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackclusters.infrastructure.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta2, clusterctl.cluster.x-k8s.io: ''}
  annotations: {helm.sh/resource-policy: keep, cert-manager.io/inject-ca-from: '{{ .Release.Namespace }}/{{ include "moorage.fullname" . }}-webhook'}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: OpenStackCluster
    plural: openstackclusters
    shortNames: [osc]
    categories: [cluster-api]
  versions:
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [identityRef]
            properties:
              identityRef:
                type: object
                required: [name, cloudName]
                properties:
                  name: {type: string}
                  cloudName: {type: string}
                  region: {type: string}
                  type:
                    type: string
                    enum: [ClusterIdentity, Secret]
                    default: Secret
              managedSubnets:
                type: array
                items:
                  type: object
                  required: [cidr]
                  properties:
                    cidr: {type: string}
                    dnsNameservers:
                      type: array
                      items: {type: string}
                    allocationPools:
                      type: array
                      items:
                        type: object
                        required: [start, end]
                        properties:
                          start: {type: string}
                          end: {type: string}
              network:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
              subnets:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: string}
                    filter:
                      type: object
                      properties:
                        name: {type: string}
                        description: {type: string}
                        projectID: {type: string}
                        tags:
                          type: array
                          items: {type: string}
                        tagsAny:
                          type: array
                          items: {type: string}
                        notTags:
                          type: array
                          items: {type: string}
                        notTagsAny:
                          type: array
                          items: {type: string}
                        cidr: {type: string}
                        gatewayIP: {type: string}
                        ipVersion: {type: integer}
                        ipv6AddressMode: {type: string}
                        ipv6RAMode: {type: string}
              primarySubnet:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
                      cidr: {type: string}
                      gatewayIP: {type: string}
                      ipVersion: {type: integer}
                      ipv6AddressMode: {type: string}
                      ipv6RAMode: {type: string}
              router:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
              externalNetwork:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
              managedSecurityGroups:
                type: object
                properties:
                  allowAllInClusterTraffic: {type: boolean}
                  controlPlaneNodesSecurityGroupRules:
                    type: array
                    items:
                      type: object
                      required: [name, direction]
                      properties:
                        name: {type: string}
                        direction:
                          type: string
                          enum: [egress, ingress]
                        description: {type: string}
                        etherType: {type: string}
                        protocol: {type: string}
                        portRangeMin: {type: integer}
                        portRangeMax: {type: integer}
                        remoteGroupID: {type: string}
                        remoteIPPrefix: {type: string}
                        remoteManagedGroups:
                          type: array
                          items:
                            type: string
                            enum: [bastion, controlplane, worker]
                  workerNodesSecurityGroupRules:
                    type: array
                    items:
                      type: object
                      required: [name, direction]
                      properties:
                        name: {type: string}
                        direction:
                          type: string
                          enum: [egress, ingress]
                        description: {type: string}
                        etherType: {type: string}
                        protocol: {type: string}
                        portRangeMin: {type: integer}
                        portRangeMax: {type: integer}
                        remoteGroupID: {type: string}
                        remoteIPPrefix: {type: string}
                        remoteManagedGroups:
                          type: array
                          items:
                            type: string
                            enum: [bastion, controlplane, worker]
                  allNodesSecurityGroupRules:
                    type: array
                    items:
                      type: object
                      required: [name, direction]
                      properties:
                        name: {type: string}
                        direction:
                          type: string
                          enum: [egress, ingress]
                        description: {type: string}
                        etherType: {type: string}
                        protocol: {type: string}
                        portRangeMin: {type: integer}
                        portRangeMax: {type: integer}
                        remoteGroupID: {type: string}
                        remoteIPPrefix: {type: string}
                        remoteManagedGroups:
                          type: array
                          items:
                            type: string
                            enum: [bastion, controlplane, worker]
              controlPlaneEndpoint:
                type: object
                properties:
                  host: {type: string}
                  port: {type: integer}
              controlPlaneAvailabilityZones:
                type: array
                items: {type: string}
              controlPlaneOmitAvailabilityZone: {type: boolean}
              bastion:
                type: object
                properties:
                  enabled: {type: boolean, default: true}
                  spec:
                    type: object
                    required: [image]
                    properties:
                      image:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                          imageRef:
                            type: object
                            properties:
                              name: {type: string}
                      providerID: {type: string}
                      identityRef:
                        type: object
                        required: [name, cloudName]
                        properties:
                          name: {type: string}
                          cloudName: {type: string}
                          region: {type: string}
                          type:
                            type: string
                            enum: [ClusterIdentity, Secret]
                            default: Secret
                      sshKeyName: {type: string}
                      ports:
                        type: array
                        items:
                          type: object
                          properties:
                            network:
                              type: object
                              properties:
                                id: {type: string}
                                filter:
                                  type: object
                                  properties:
                                    name: {type: string}
                                    description: {type: string}
                                    projectID: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    tagsAny:
                                      type: array
                                      items: {type: string}
                                    notTags:
                                      type: array
                                      items: {type: string}
                                    notTagsAny:
                                      type: array
                                      items: {type: string}
                            fixedIPs:
                              type: array
                              items:
                                type: object
                                properties:
                                  subnet:
                                    type: object
                                    properties:
                                      id: {type: string}
                                      filter:
                                        type: object
                                        properties:
                                          name: {type: string}
                                          description: {type: string}
                                          projectID: {type: string}
                                          tags:
                                            type: array
                                            items: {type: string}
                                          tagsAny:
                                            type: array
                                            items: {type: string}
                                          notTags:
                                            type: array
                                            items: {type: string}
                                          notTagsAny:
                                            type: array
                                            items: {type: string}
                                          cidr: {type: string}
                                          gatewayIP: {type: string}
                                          ipVersion: {type: integer}
                                          ipv6AddressMode: {type: string}
                                          ipv6RAMode: {type: string}
                                  ipAddress: {type: string}
                            securityGroups:
                              type: array
                              items:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      description: {type: string}
                                      projectID: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                      tagsAny:
                                        type: array
                                        items: {type: string}
                                      notTags:
                                        type: array
                                        items: {type: string}
                                      notTagsAny:
                                        type: array
                                        items: {type: string}
                            nameSuffix: {type: string}
                            description: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            trunk: {type: boolean}
                            adminStateUp: {type: boolean}
                            macAddress: {type: string}
                            allowedAddressPairs:
                              type: array
                              items:
                                type: object
                                required: [ipAddress]
                                properties:
                                  ipAddress: {type: string}
                                  macAddress: {type: string}
                            hostID: {type: string}
                            vnicType: {type: string}
                            profile:
                              type: object
                              properties:
                                ovsHWOffload: {type: boolean}
                                trustedVF: {type: boolean}
                            propagateUplinkStatus: {type: boolean}
                            valueSpecs:
                              type: array
                              items:
                                type: object
                                required: [key, value, name]
                                properties:
                                  key: {type: string}
                                  value: {type: string}
                                  name: {type: string}
                            disablePortSecurity: {type: boolean}
                      securityGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                      trunk: {type: boolean}
                      tags:
                        type: array
                        items: {type: string}
                      serverMetadata:
                        type: array
                        items:
                          type: object
                          required: [key, value]
                          properties:
                            key: {type: string}
                            value: {type: string}
                      configDrive: {type: boolean}
                      rootVolume:
                        type: object
                        required: [sizeGiB]
                        properties:
                          sizeGiB: {type: integer}
                          type: {type: string}
                          availabilityZone:
                            type: object
                            properties:
                              from:
                                type: string
                                enum: [Machine, Name]
                                default: Name
                              name: {type: string}
                      additionalBlockDevices:
                        type: array
                        items:
                          type: object
                          required: [name, sizeGiB, storage]
                          properties:
                            name: {type: string}
                            sizeGiB: {type: integer}
                            storage:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Local, Volume]
                                volume:
                                  type: object
                                  properties:
                                    type: {type: string}
                                    availabilityZone:
                                      type: object
                                      properties:
                                        from:
                                          type: string
                                          enum: [Machine, Name]
                                          default: Name
                                        name: {type: string}
                      serverGroup:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                      schedulerHintAdditionalProperties:
                        type: array
                        items:
                          type: object
                          required: [name, value]
                          properties:
                            name: {type: string}
                            value:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Bool, Number, String]
                                bool: {type: boolean}
                                number: {type: integer}
                                string: {type: string}
                      floatingIPPoolRef:
                        type: object
                        required: [kind, name]
                        properties:
                          kind: {type: string}
                          name: {type: string}
                          apiGroup: {type: string}
                      flavorID: {type: string}
                      flavor: {type: string}
                  availabilityZone: {type: string}
                  floatingIP: {type: string}
              tags:
                type: array
                items: {type: string}
              externalRouterIPs:
                type: array
                items:
                  type: object
                  required: [subnet]
                  properties:
                    subnet:
                      type: object
                      properties:
                        id: {type: string}
                        filter:
                          type: object
                          properties:
                            name: {type: string}
                            description: {type: string}
                            projectID: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            tagsAny:
                              type: array
                              items: {type: string}
                            notTags:
                              type: array
                              items: {type: string}
                            notTagsAny:
                              type: array
                              items: {type: string}
                            cidr: {type: string}
                            gatewayIP: {type: string}
                            ipVersion: {type: integer}
                            ipv6AddressMode: {type: string}
                            ipv6RAMode: {type: string}
                    fixedIP: {type: string}
              networkMTU: {type: integer}
              disablePortSecurity: {type: boolean}
              disableExternalNetwork: {type: boolean}
              apiServerLoadBalancer:
                type: object
                properties:
                  enabled: {type: boolean, default: true}
                  additionalPorts:
                    type: array
                    items: {type: integer}
                  allowedCIDRs:
                    type: array
                    items: {type: string}
                  provider: {type: string}
                  flavor: {type: string}
                  availabilityZone: {type: string}
                  network:
                    type: object
                    properties:
                      id: {type: string}
                      filter:
                        type: object
                        properties:
                          name: {type: string}
                          description: {type: string}
                          projectID: {type: string}
                          tags:
                            type: array
                            items: {type: string}
                          tagsAny:
                            type: array
                            items: {type: string}
                          notTags:
                            type: array
                            items: {type: string}
                          notTagsAny:
                            type: array
                            items: {type: string}
                  subnets:
                    type: array
                    items:
                      type: object
                      properties:
                        id: {type: string}
                        filter:
                          type: object
                          properties:
                            name: {type: string}
                            description: {type: string}
                            projectID: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            tagsAny:
                              type: array
                              items: {type: string}
                            notTags:
                              type: array
                              items: {type: string}
                            notTagsAny:
                              type: array
                              items: {type: string}
                            cidr: {type: string}
                            gatewayIP: {type: string}
                            ipVersion: {type: integer}
                            ipv6AddressMode: {type: string}
                            ipv6RAMode: {type: string}
                  monitor:
                    type: object
                    properties:
                      delay: {type: integer}
                      timeout: {type: integer}
                      maxRetries: {type: integer}
                      maxRetriesDown: {type: integer}
              disableAPIServerFloatingIP: {type: boolean}
              apiServerPort: {type: integer}
              apiServerFloatingIP: {type: string}
              apiServerFixedIP: {type: string}
          status:
            type: object
            properties:
              initialization:
                type: object
                properties:
                  provisioned: {type: boolean}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    severity: {type: string}
              network:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
                  tags:
                    type: array
                    items: {type: string}
                  subnets:
                    type: array
                    items:
                      type: object
                      required: [id, name, cidr]
                      properties:
                        id: {type: string}
                        name: {type: string}
                        cidr: {type: string}
                        tags:
                          type: array
                          items: {type: string}
              externalNetwork:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
                  tags:
                    type: array
                    items: {type: string}
              router:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
                  tags:
                    type: array
                    items: {type: string}
                  ips:
                    type: array
                    items: {type: string}
              controlPlaneSecurityGroup:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
              workerSecurityGroup:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
              bastionSecurityGroup:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
              bastion:
                type: object
                properties:
                  id: {type: string}
                  name: {type: string}
                  sshKeyName: {type: string}
                  state: {type: string}
                  ip: {type: string}
                  floatingIP: {type: string}
                  resources:
                    type: object
                    properties:
                      ports:
                        type: array
                        items:
                          type: object
                          required: [id]
                          properties:
                            id: {type: string}
              failureDomains:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    controlPlane: {type: boolean}
                    attributes:
                      type: object
                      additionalProperties: {type: string}
              apiServerLoadBalancer:
                type: object
                required: [id, name, ip, internalIP]
                properties:
                  id: {type: string}
                  name: {type: string}
                  ip: {type: string}
                  internalIP: {type: string}
                  allowedCIDRs:
                    type: array
                    items: {type: string}
                  tags:
                    type: array
                    items: {type: string}
                  loadBalancerNetwork:
                    type: object
                    required: [id, name]
                    properties:
                      id: {type: string}
                      name: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      subnets:
                        type: array
                        items:
                          type: object
                          required: [id, name, cidr]
                          properties:
                            id: {type: string}
                            name: {type: string}
                            cidr: {type: string}
                            tags:
                              type: array
                              items: {type: string}
              ready: {type: boolean}
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Cluster, type: string, jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Endpoint, type: string, jsonPath: .spec.controlPlaneEndpoint.host}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [identityRef]
            properties:
              identityRef:
                type: object
                required: [name, cloudName]
                properties:
                  name: {type: string}
                  cloudName: {type: string}
                  region: {type: string}
                  type:
                    type: string
                    enum: [ClusterIdentity, Secret]
                    default: Secret
              managedSubnets:
                type: array
                items:
                  type: object
                  required: [cidr]
                  properties:
                    cidr: {type: string}
                    dnsNameservers:
                      type: array
                      items: {type: string}
                    allocationPools:
                      type: array
                      items:
                        type: object
                        required: [start, end]
                        properties:
                          start: {type: string}
                          end: {type: string}
              managedNetwork:
                type: object
                properties:
                  mtu: {type: integer}
                  enablePortSecurity: {type: boolean}
              managedRouter:
                type: object
                properties:
                  externalIPs:
                    type: array
                    items:
                      type: object
                      required: [subnet]
                      properties:
                        subnet:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                                cidr: {type: string}
                                gatewayIP: {type: string}
                                ipVersion: {type: integer}
                                ipv6AddressMode: {type: string}
                                ipv6RAMode: {type: string}
                        fixedIP: {type: string}
              network:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
              subnets:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: string}
                    filter:
                      type: object
                      properties:
                        name: {type: string}
                        description: {type: string}
                        projectID: {type: string}
                        tags:
                          type: array
                          items: {type: string}
                        tagsAny:
                          type: array
                          items: {type: string}
                        notTags:
                          type: array
                          items: {type: string}
                        notTagsAny:
                          type: array
                          items: {type: string}
                        cidr: {type: string}
                        gatewayIP: {type: string}
                        ipVersion: {type: integer}
                        ipv6AddressMode: {type: string}
                        ipv6RAMode: {type: string}
              primarySubnet:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
                      cidr: {type: string}
                      gatewayIP: {type: string}
                      ipVersion: {type: integer}
                      ipv6AddressMode: {type: string}
                      ipv6RAMode: {type: string}
              router:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
              externalNetwork:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      description: {type: string}
                      projectID: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      tagsAny:
                        type: array
                        items: {type: string}
                      notTags:
                        type: array
                        items: {type: string}
                      notTagsAny:
                        type: array
                        items: {type: string}
              enableExternalNetwork: {type: boolean}
              managedSecurityGroups:
                type: object
                properties:
                  allowAllInClusterTraffic: {type: boolean}
                  clusterNodesSecurityGroupRules:
                    type: array
                    items:
                      type: object
                      required: [name, direction]
                      properties:
                        name: {type: string}
                        direction:
                          type: string
                          enum: [egress, ingress]
                        description: {type: string}
                        etherType: {type: string}
                        protocol: {type: string}
                        portRangeMin: {type: integer}
                        portRangeMax: {type: integer}
                        remoteGroupID: {type: string}
                        remoteIPPrefix: {type: string}
                        remoteManagedGroups:
                          type: array
                          items:
                            type: string
                            enum: [bastion, controlplane, worker]
                  controlPlaneNodesSecurityGroupRules:
                    type: array
                    items:
                      type: object
                      required: [name, direction]
                      properties:
                        name: {type: string}
                        direction:
                          type: string
                          enum: [egress, ingress]
                        description: {type: string}
                        etherType: {type: string}
                        protocol: {type: string}
                        portRangeMin: {type: integer}
                        portRangeMax: {type: integer}
                        remoteGroupID: {type: string}
                        remoteIPPrefix: {type: string}
                        remoteManagedGroups:
                          type: array
                          items:
                            type: string
                            enum: [bastion, controlplane, worker]
                  workerNodesSecurityGroupRules:
                    type: array
                    items:
                      type: object
                      required: [name, direction]
                      properties:
                        name: {type: string}
                        direction:
                          type: string
                          enum: [egress, ingress]
                        description: {type: string}
                        etherType: {type: string}
                        protocol: {type: string}
                        portRangeMin: {type: integer}
                        portRangeMax: {type: integer}
                        remoteGroupID: {type: string}
                        remoteIPPrefix: {type: string}
                        remoteManagedGroups:
                          type: array
                          items:
                            type: string
                            enum: [bastion, controlplane, worker]
              apiServer:
                type: object
                properties:
                  port: {type: integer}
                  fixedIP: {type: string}
                  floatingIP: {type: string}
                  enableFloatingIP: {type: boolean}
                  managedLoadBalancer:
                    type: object
                    properties:
                      enabled: {type: boolean, default: true}
                      additionalPorts:
                        type: array
                        items: {type: integer}
                      allowedCIDRs:
                        type: array
                        items: {type: string}
                      provider: {type: string}
                      flavor: {type: string}
                      availabilityZone: {type: string}
                      network:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      subnets:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                                cidr: {type: string}
                                gatewayIP: {type: string}
                                ipVersion: {type: integer}
                                ipv6AddressMode: {type: string}
                                ipv6RAMode: {type: string}
                      monitor:
                        type: object
                        properties:
                          delay: {type: integer}
                          timeout: {type: integer}
                          maxRetries: {type: integer}
                          maxRetriesDown: {type: integer}
              controlPlaneEndpoint:
                type: object
                properties:
                  host: {type: string}
                  port: {type: integer}
              controlPlaneAvailabilityZones:
                type: array
                items: {type: string}
              controlPlaneOmitAvailabilityZone: {type: boolean}
              bastion:
                type: object
                properties:
                  enabled: {type: boolean, default: true}
                  spec:
                    type: object
                    required: [flavor, image]
                    properties:
                      flavor:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                      image:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                          imageRef:
                            type: object
                            properties:
                              name: {type: string}
                      providerID: {type: string}
                      identityRef:
                        type: object
                        required: [name, cloudName]
                        properties:
                          name: {type: string}
                          cloudName: {type: string}
                          region: {type: string}
                          type:
                            type: string
                            enum: [ClusterIdentity, Secret]
                            default: Secret
                      sshKeyName: {type: string}
                      ports:
                        type: array
                        items:
                          type: object
                          properties:
                            network:
                              type: object
                              properties:
                                id: {type: string}
                                filter:
                                  type: object
                                  properties:
                                    name: {type: string}
                                    description: {type: string}
                                    projectID: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    tagsAny:
                                      type: array
                                      items: {type: string}
                                    notTags:
                                      type: array
                                      items: {type: string}
                                    notTagsAny:
                                      type: array
                                      items: {type: string}
                            fixedIPs:
                              type: array
                              items:
                                type: object
                                properties:
                                  subnet:
                                    type: object
                                    properties:
                                      id: {type: string}
                                      filter:
                                        type: object
                                        properties:
                                          name: {type: string}
                                          description: {type: string}
                                          projectID: {type: string}
                                          tags:
                                            type: array
                                            items: {type: string}
                                          tagsAny:
                                            type: array
                                            items: {type: string}
                                          notTags:
                                            type: array
                                            items: {type: string}
                                          notTagsAny:
                                            type: array
                                            items: {type: string}
                                          cidr: {type: string}
                                          gatewayIP: {type: string}
                                          ipVersion: {type: integer}
                                          ipv6AddressMode: {type: string}
                                          ipv6RAMode: {type: string}
                                  ipAddress: {type: string}
                            securityGroups:
                              type: array
                              items:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      description: {type: string}
                                      projectID: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                      tagsAny:
                                        type: array
                                        items: {type: string}
                                      notTags:
                                        type: array
                                        items: {type: string}
                                      notTagsAny:
                                        type: array
                                        items: {type: string}
                            nameSuffix: {type: string}
                            description: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            trunk: {type: boolean}
                            adminStateUp: {type: boolean}
                            macAddress: {type: string}
                            allowedAddressPairs:
                              type: array
                              items:
                                type: object
                                required: [ipAddress]
                                properties:
                                  ipAddress: {type: string}
                                  macAddress: {type: string}
                            hostID: {type: string}
                            vnicType: {type: string}
                            profile:
                              type: object
                              properties:
                                ovsHWOffload: {type: boolean}
                                trustedVF: {type: boolean}
                            enablePortSecurity: {type: boolean}
                            propagateUplinkStatus: {type: boolean}
                            valueSpecs:
                              type: array
                              items:
                                type: object
                                required: [key, value, name]
                                properties:
                                  key: {type: string}
                                  value: {type: string}
                                  name: {type: string}
                      securityGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                      trunk: {type: boolean}
                      tags:
                        type: array
                        items: {type: string}
                      serverMetadata:
                        type: array
                        items:
                          type: object
                          required: [key, value]
                          properties:
                            key: {type: string}
                            value: {type: string}
                      configDrive: {type: boolean}
                      rootVolume:
                        type: object
                        required: [sizeGiB]
                        properties:
                          sizeGiB: {type: integer}
                          type: {type: string}
                          availabilityZone:
                            type: object
                            properties:
                              from:
                                type: string
                                enum: [Machine, Name]
                                default: Name
                              name: {type: string}
                      additionalBlockDevices:
                        type: array
                        items:
                          type: object
                          required: [name, sizeGiB, storage]
                          properties:
                            name: {type: string}
                            sizeGiB: {type: integer}
                            storage:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Local, Volume]
                                volume:
                                  type: object
                                  properties:
                                    type: {type: string}
                                    availabilityZone:
                                      type: object
                                      properties:
                                        from:
                                          type: string
                                          enum: [Machine, Name]
                                          default: Name
                                        name: {type: string}
                      serverGroup:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                      schedulerHintAdditionalProperties:
                        type: array
                        items:
                          type: object
                          required: [name, value]
                          properties:
                            name: {type: string}
                            value:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Bool, Number, String]
                                bool: {type: boolean}
                                number: {type: integer}
                                string: {type: string}
                      floatingIPPoolRef:
                        type: object
                        required: [kind, name]
                        properties:
                          kind: {type: string}
                          name: {type: string}
                          apiGroup: {type: string}
                  availabilityZone: {type: string}
                  floatingIP: {type: string}
              tags:
                type: array
                items: {type: string}
          status:
            type: object
            properties:
              initialization:
                type: object
                properties:
                  provisioned: {type: boolean}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer}
              network:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
                  tags:
                    type: array
                    items: {type: string}
                  subnets:
                    type: array
                    items:
                      type: object
                      required: [id, name, cidr]
                      properties:
                        id: {type: string}
                        name: {type: string}
                        cidr: {type: string}
                        tags:
                          type: array
                          items: {type: string}
              externalNetwork:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
                  tags:
                    type: array
                    items: {type: string}
              router:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
                  tags:
                    type: array
                    items: {type: string}
                  ips:
                    type: array
                    items: {type: string}
              apiServerManagedLoadBalancer:
                type: object
                required: [id, name, ip, internalIP]
                properties:
                  id: {type: string}
                  name: {type: string}
                  ip: {type: string}
                  internalIP: {type: string}
                  allowedCIDRs:
                    type: array
                    items: {type: string}
                  tags:
                    type: array
                    items: {type: string}
                  loadBalancerNetwork:
                    type: object
                    required: [id, name]
                    properties:
                      id: {type: string}
                      name: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      subnets:
                        type: array
                        items:
                          type: object
                          required: [id, name, cidr]
                          properties:
                            id: {type: string}
                            name: {type: string}
                            cidr: {type: string}
                            tags:
                              type: array
                              items: {type: string}
              controlPlaneSecurityGroup:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
              workerSecurityGroup:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
              bastionSecurityGroup:
                type: object
                required: [id, name]
                properties:
                  id: {type: string}
                  name: {type: string}
              bastion:
                type: object
                properties:
                  id: {type: string}
                  name: {type: string}
                  sshKeyName: {type: string}
                  state: {type: string}
                  ip: {type: string}
                  floatingIP: {type: string}
                  resources:
                    type: object
                    properties:
                      ports:
                        type: array
                        items:
                          type: object
                          required: [id]
                          properties:
                            id: {type: string}
              failureDomains:
                type: array
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    controlPlane: {type: boolean}
                    attributes:
                      type: object
                      additionalProperties: {type: string}
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Cluster, type: string, jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: Endpoint, type: string, jsonPath: .spec.controlPlaneEndpoint.host}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: '{{ .Release.Namespace }}', name: '{{ include "moorage.fullname" . }}-webhook', path: /convert}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackmachines.infrastructure.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta2, clusterctl.cluster.x-k8s.io: ''}
  annotations: {helm.sh/resource-policy: keep, cert-manager.io/inject-ca-from: '{{ .Release.Namespace }}/{{ include "moorage.fullname" . }}-webhook'}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: OpenStackMachine
    plural: openstackmachines
    shortNames: [osm]
    categories: [cluster-api]
  versions:
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [image]
            properties:
              image:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                  imageRef:
                    type: object
                    properties:
                      name: {type: string}
              providerID: {type: string}
              identityRef:
                type: object
                required: [name, cloudName]
                properties:
                  name: {type: string}
                  cloudName: {type: string}
                  region: {type: string}
                  type:
                    type: string
                    enum: [ClusterIdentity, Secret]
                    default: Secret
              sshKeyName: {type: string}
              ports:
                type: array
                items:
                  type: object
                  properties:
                    network:
                      type: object
                      properties:
                        id: {type: string}
                        filter:
                          type: object
                          properties:
                            name: {type: string}
                            description: {type: string}
                            projectID: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            tagsAny:
                              type: array
                              items: {type: string}
                            notTags:
                              type: array
                              items: {type: string}
                            notTagsAny:
                              type: array
                              items: {type: string}
                    fixedIPs:
                      type: array
                      items:
                        type: object
                        properties:
                          subnet:
                            type: object
                            properties:
                              id: {type: string}
                              filter:
                                type: object
                                properties:
                                  name: {type: string}
                                  description: {type: string}
                                  projectID: {type: string}
                                  tags:
                                    type: array
                                    items: {type: string}
                                  tagsAny:
                                    type: array
                                    items: {type: string}
                                  notTags:
                                    type: array
                                    items: {type: string}
                                  notTagsAny:
                                    type: array
                                    items: {type: string}
                                  cidr: {type: string}
                                  gatewayIP: {type: string}
                                  ipVersion: {type: integer}
                                  ipv6AddressMode: {type: string}
                                  ipv6RAMode: {type: string}
                          ipAddress: {type: string}
                    securityGroups:
                      type: array
                      items:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                    nameSuffix: {type: string}
                    description: {type: string}
                    tags:
                      type: array
                      items: {type: string}
                    trunk: {type: boolean}
                    adminStateUp: {type: boolean}
                    macAddress: {type: string}
                    allowedAddressPairs:
                      type: array
                      items:
                        type: object
                        required: [ipAddress]
                        properties:
                          ipAddress: {type: string}
                          macAddress: {type: string}
                    hostID: {type: string}
                    vnicType: {type: string}
                    profile:
                      type: object
                      properties:
                        ovsHWOffload: {type: boolean}
                        trustedVF: {type: boolean}
                    propagateUplinkStatus: {type: boolean}
                    valueSpecs:
                      type: array
                      items:
                        type: object
                        required: [key, value, name]
                        properties:
                          key: {type: string}
                          value: {type: string}
                          name: {type: string}
                    disablePortSecurity: {type: boolean}
              securityGroups:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: string}
                    filter:
                      type: object
                      properties:
                        name: {type: string}
                        description: {type: string}
                        projectID: {type: string}
                        tags:
                          type: array
                          items: {type: string}
                        tagsAny:
                          type: array
                          items: {type: string}
                        notTags:
                          type: array
                          items: {type: string}
                        notTagsAny:
                          type: array
                          items: {type: string}
              trunk: {type: boolean}
              tags:
                type: array
                items: {type: string}
              serverMetadata:
                type: array
                items:
                  type: object
                  required: [key, value]
                  properties:
                    key: {type: string}
                    value: {type: string}
              configDrive: {type: boolean}
              rootVolume:
                type: object
                required: [sizeGiB]
                properties:
                  sizeGiB: {type: integer}
                  type: {type: string}
                  availabilityZone:
                    type: object
                    properties:
                      from:
                        type: string
                        enum: [Machine, Name]
                        default: Name
                      name: {type: string}
              additionalBlockDevices:
                type: array
                items:
                  type: object
                  required: [name, sizeGiB, storage]
                  properties:
                    name: {type: string}
                    sizeGiB: {type: integer}
                    storage:
                      type: object
                      required: [type]
                      properties:
                        type:
                          type: string
                          enum: [Local, Volume]
                        volume:
                          type: object
                          properties:
                            type: {type: string}
                            availabilityZone:
                              type: object
                              properties:
                                from:
                                  type: string
                                  enum: [Machine, Name]
                                  default: Name
                                name: {type: string}
              serverGroup:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
              schedulerHintAdditionalProperties:
                type: array
                items:
                  type: object
                  required: [name, value]
                  properties:
                    name: {type: string}
                    value:
                      type: object
                      required: [type]
                      properties:
                        type:
                          type: string
                          enum: [Bool, Number, String]
                        bool: {type: boolean}
                        number: {type: integer}
                        string: {type: string}
              floatingIPPoolRef:
                type: object
                required: [kind, name]
                properties:
                  kind: {type: string}
                  name: {type: string}
                  apiGroup: {type: string}
              flavorID: {type: string}
              flavor: {type: string}
          status:
            type: object
            properties:
              initialization:
                type: object
                properties:
                  provisioned: {type: boolean}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    severity: {type: string}
              instanceID: {type: string}
              instanceState: {type: string}
              addresses:
                type: array
                items:
                  type: object
                  required: [type, address]
                  properties:
                    type: {type: string}
                    address: {type: string}
              resolved:
                type: object
                properties:
                  flavorID: {type: string}
                  imageID: {type: string}
                  serverGroupID: {type: string}
              resources:
                type: object
                properties:
                  ports:
                    type: array
                    items:
                      type: object
                      required: [id]
                      properties:
                        id: {type: string}
              ready: {type: boolean}
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Cluster, type: string, jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: State, type: string, jsonPath: .status.instanceState}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [flavor, image]
            properties:
              flavor:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
              image:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                  imageRef:
                    type: object
                    properties:
                      name: {type: string}
              providerID: {type: string}
              identityRef:
                type: object
                required: [name, cloudName]
                properties:
                  name: {type: string}
                  cloudName: {type: string}
                  region: {type: string}
                  type:
                    type: string
                    enum: [ClusterIdentity, Secret]
                    default: Secret
              sshKeyName: {type: string}
              ports:
                type: array
                items:
                  type: object
                  properties:
                    network:
                      type: object
                      properties:
                        id: {type: string}
                        filter:
                          type: object
                          properties:
                            name: {type: string}
                            description: {type: string}
                            projectID: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            tagsAny:
                              type: array
                              items: {type: string}
                            notTags:
                              type: array
                              items: {type: string}
                            notTagsAny:
                              type: array
                              items: {type: string}
                    fixedIPs:
                      type: array
                      items:
                        type: object
                        properties:
                          subnet:
                            type: object
                            properties:
                              id: {type: string}
                              filter:
                                type: object
                                properties:
                                  name: {type: string}
                                  description: {type: string}
                                  projectID: {type: string}
                                  tags:
                                    type: array
                                    items: {type: string}
                                  tagsAny:
                                    type: array
                                    items: {type: string}
                                  notTags:
                                    type: array
                                    items: {type: string}
                                  notTagsAny:
                                    type: array
                                    items: {type: string}
                                  cidr: {type: string}
                                  gatewayIP: {type: string}
                                  ipVersion: {type: integer}
                                  ipv6AddressMode: {type: string}
                                  ipv6RAMode: {type: string}
                          ipAddress: {type: string}
                    securityGroups:
                      type: array
                      items:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                    nameSuffix: {type: string}
                    description: {type: string}
                    tags:
                      type: array
                      items: {type: string}
                    trunk: {type: boolean}
                    adminStateUp: {type: boolean}
                    macAddress: {type: string}
                    allowedAddressPairs:
                      type: array
                      items:
                        type: object
                        required: [ipAddress]
                        properties:
                          ipAddress: {type: string}
                          macAddress: {type: string}
                    hostID: {type: string}
                    vnicType: {type: string}
                    profile:
                      type: object
                      properties:
                        ovsHWOffload: {type: boolean}
                        trustedVF: {type: boolean}
                    enablePortSecurity: {type: boolean}
                    propagateUplinkStatus: {type: boolean}
                    valueSpecs:
                      type: array
                      items:
                        type: object
                        required: [key, value, name]
                        properties:
                          key: {type: string}
                          value: {type: string}
                          name: {type: string}
              securityGroups:
                type: array
                items:
                  type: object
                  properties:
                    id: {type: string}
                    filter:
                      type: object
                      properties:
                        name: {type: string}
                        description: {type: string}
                        projectID: {type: string}
                        tags:
                          type: array
                          items: {type: string}
                        tagsAny:
                          type: array
                          items: {type: string}
                        notTags:
                          type: array
                          items: {type: string}
                        notTagsAny:
                          type: array
                          items: {type: string}
              trunk: {type: boolean}
              tags:
                type: array
                items: {type: string}
              serverMetadata:
                type: array
                items:
                  type: object
                  required: [key, value]
                  properties:
                    key: {type: string}
                    value: {type: string}
              configDrive: {type: boolean}
              rootVolume:
                type: object
                required: [sizeGiB]
                properties:
                  sizeGiB: {type: integer}
                  type: {type: string}
                  availabilityZone:
                    type: object
                    properties:
                      from:
                        type: string
                        enum: [Machine, Name]
                        default: Name
                      name: {type: string}
              additionalBlockDevices:
                type: array
                items:
                  type: object
                  required: [name, sizeGiB, storage]
                  properties:
                    name: {type: string}
                    sizeGiB: {type: integer}
                    storage:
                      type: object
                      required: [type]
                      properties:
                        type:
                          type: string
                          enum: [Local, Volume]
                        volume:
                          type: object
                          properties:
                            type: {type: string}
                            availabilityZone:
                              type: object
                              properties:
                                from:
                                  type: string
                                  enum: [Machine, Name]
                                  default: Name
                                name: {type: string}
              serverGroup:
                type: object
                properties:
                  id: {type: string}
                  filter:
                    type: object
                    properties:
                      name: {type: string}
              schedulerHintAdditionalProperties:
                type: array
                items:
                  type: object
                  required: [name, value]
                  properties:
                    name: {type: string}
                    value:
                      type: object
                      required: [type]
                      properties:
                        type:
                          type: string
                          enum: [Bool, Number, String]
                        bool: {type: boolean}
                        number: {type: integer}
                        string: {type: string}
              floatingIPPoolRef:
                type: object
                required: [kind, name]
                properties:
                  kind: {type: string}
                  name: {type: string}
                  apiGroup: {type: string}
          status:
            type: object
            properties:
              initialization:
                type: object
                properties:
                  provisioned: {type: boolean}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer}
              instanceID: {type: string}
              instanceState: {type: string}
              addresses:
                type: array
                items:
                  type: object
                  required: [type, address]
                  properties:
                    type: {type: string}
                    address: {type: string}
              resolved:
                type: object
                properties:
                  flavorID: {type: string}
                  imageID: {type: string}
                  serverGroupID: {type: string}
              resources:
                type: object
                properties:
                  ports:
                    type: array
                    items:
                      type: object
                      required: [id]
                      properties:
                        id: {type: string}
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Cluster, type: string, jsonPath: .metadata.labels.cluster\.x-k8s\.io/cluster-name}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
    - {name: State, type: string, jsonPath: .status.instanceState}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: '{{ .Release.Namespace }}', name: '{{ include "moorage.fullname" . }}-webhook', path: /convert}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackclustertemplates.infrastructure.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta2, clusterctl.cluster.x-k8s.io: ''}
  annotations: {helm.sh/resource-policy: keep, cert-manager.io/inject-ca-from: '{{ .Release.Namespace }}/{{ include "moorage.fullname" . }}-webhook'}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: OpenStackClusterTemplate
    plural: openstackclustertemplates
    shortNames: [osct]
    categories: [cluster-api]
  versions:
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [template]
            properties:
              template:
                type: object
                required: [spec]
                properties:
                  spec:
                    type: object
                    required: [identityRef]
                    properties:
                      identityRef:
                        type: object
                        required: [name, cloudName]
                        properties:
                          name: {type: string}
                          cloudName: {type: string}
                          region: {type: string}
                          type:
                            type: string
                            enum: [ClusterIdentity, Secret]
                            default: Secret
                      managedSubnets:
                        type: array
                        items:
                          type: object
                          required: [cidr]
                          properties:
                            cidr: {type: string}
                            dnsNameservers:
                              type: array
                              items: {type: string}
                            allocationPools:
                              type: array
                              items:
                                type: object
                                required: [start, end]
                                properties:
                                  start: {type: string}
                                  end: {type: string}
                      network:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      subnets:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                                cidr: {type: string}
                                gatewayIP: {type: string}
                                ipVersion: {type: integer}
                                ipv6AddressMode: {type: string}
                                ipv6RAMode: {type: string}
                      primarySubnet:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                              cidr: {type: string}
                              gatewayIP: {type: string}
                              ipVersion: {type: integer}
                              ipv6AddressMode: {type: string}
                              ipv6RAMode: {type: string}
                      router:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      externalNetwork:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      managedSecurityGroups:
                        type: object
                        properties:
                          allowAllInClusterTraffic: {type: boolean}
                          controlPlaneNodesSecurityGroupRules:
                            type: array
                            items:
                              type: object
                              required: [name, direction]
                              properties:
                                name: {type: string}
                                direction:
                                  type: string
                                  enum: [egress, ingress]
                                description: {type: string}
                                etherType: {type: string}
                                protocol: {type: string}
                                portRangeMin: {type: integer}
                                portRangeMax: {type: integer}
                                remoteGroupID: {type: string}
                                remoteIPPrefix: {type: string}
                                remoteManagedGroups:
                                  type: array
                                  items:
                                    type: string
                                    enum: [bastion, controlplane, worker]
                          workerNodesSecurityGroupRules:
                            type: array
                            items:
                              type: object
                              required: [name, direction]
                              properties:
                                name: {type: string}
                                direction:
                                  type: string
                                  enum: [egress, ingress]
                                description: {type: string}
                                etherType: {type: string}
                                protocol: {type: string}
                                portRangeMin: {type: integer}
                                portRangeMax: {type: integer}
                                remoteGroupID: {type: string}
                                remoteIPPrefix: {type: string}
                                remoteManagedGroups:
                                  type: array
                                  items:
                                    type: string
                                    enum: [bastion, controlplane, worker]
                          allNodesSecurityGroupRules:
                            type: array
                            items:
                              type: object
                              required: [name, direction]
                              properties:
                                name: {type: string}
                                direction:
                                  type: string
                                  enum: [egress, ingress]
                                description: {type: string}
                                etherType: {type: string}
                                protocol: {type: string}
                                portRangeMin: {type: integer}
                                portRangeMax: {type: integer}
                                remoteGroupID: {type: string}
                                remoteIPPrefix: {type: string}
                                remoteManagedGroups:
                                  type: array
                                  items:
                                    type: string
                                    enum: [bastion, controlplane, worker]
                      controlPlaneEndpoint:
                        type: object
                        properties:
                          host: {type: string}
                          port: {type: integer}
                      controlPlaneAvailabilityZones:
                        type: array
                        items: {type: string}
                      controlPlaneOmitAvailabilityZone: {type: boolean}
                      bastion:
                        type: object
                        properties:
                          enabled: {type: boolean, default: true}
                          spec:
                            type: object
                            required: [image]
                            properties:
                              image:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                  imageRef:
                                    type: object
                                    properties:
                                      name: {type: string}
                              providerID: {type: string}
                              identityRef:
                                type: object
                                required: [name, cloudName]
                                properties:
                                  name: {type: string}
                                  cloudName: {type: string}
                                  region: {type: string}
                                  type:
                                    type: string
                                    enum: [ClusterIdentity, Secret]
                                    default: Secret
                              sshKeyName: {type: string}
                              ports:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    network:
                                      type: object
                                      properties:
                                        id: {type: string}
                                        filter:
                                          type: object
                                          properties:
                                            name: {type: string}
                                            description: {type: string}
                                            projectID: {type: string}
                                            tags:
                                              type: array
                                              items: {type: string}
                                            tagsAny:
                                              type: array
                                              items: {type: string}
                                            notTags:
                                              type: array
                                              items: {type: string}
                                            notTagsAny:
                                              type: array
                                              items: {type: string}
                                    fixedIPs:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          subnet:
                                            type: object
                                            properties:
                                              id: {type: string}
                                              filter:
                                                type: object
                                                properties:
                                                  name: {type: string}
                                                  description: {type: string}
                                                  projectID: {type: string}
                                                  tags:
                                                    type: array
                                                    items: {type: string}
                                                  tagsAny:
                                                    type: array
                                                    items: {type: string}
                                                  notTags:
                                                    type: array
                                                    items: {type: string}
                                                  notTagsAny:
                                                    type: array
                                                    items: {type: string}
                                                  cidr: {type: string}
                                                  gatewayIP: {type: string}
                                                  ipVersion: {type: integer}
                                                  ipv6AddressMode: {type: string}
                                                  ipv6RAMode: {type: string}
                                          ipAddress: {type: string}
                                    securityGroups:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          id: {type: string}
                                          filter:
                                            type: object
                                            properties:
                                              name: {type: string}
                                              description: {type: string}
                                              projectID: {type: string}
                                              tags:
                                                type: array
                                                items: {type: string}
                                              tagsAny:
                                                type: array
                                                items: {type: string}
                                              notTags:
                                                type: array
                                                items: {type: string}
                                              notTagsAny:
                                                type: array
                                                items: {type: string}
                                    nameSuffix: {type: string}
                                    description: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    trunk: {type: boolean}
                                    adminStateUp: {type: boolean}
                                    macAddress: {type: string}
                                    allowedAddressPairs:
                                      type: array
                                      items:
                                        type: object
                                        required: [ipAddress]
                                        properties:
                                          ipAddress: {type: string}
                                          macAddress: {type: string}
                                    hostID: {type: string}
                                    vnicType: {type: string}
                                    profile:
                                      type: object
                                      properties:
                                        ovsHWOffload: {type: boolean}
                                        trustedVF: {type: boolean}
                                    propagateUplinkStatus: {type: boolean}
                                    valueSpecs:
                                      type: array
                                      items:
                                        type: object
                                        required: [key, value, name]
                                        properties:
                                          key: {type: string}
                                          value: {type: string}
                                          name: {type: string}
                                    disablePortSecurity: {type: boolean}
                              securityGroups:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    id: {type: string}
                                    filter:
                                      type: object
                                      properties:
                                        name: {type: string}
                                        description: {type: string}
                                        projectID: {type: string}
                                        tags:
                                          type: array
                                          items: {type: string}
                                        tagsAny:
                                          type: array
                                          items: {type: string}
                                        notTags:
                                          type: array
                                          items: {type: string}
                                        notTagsAny:
                                          type: array
                                          items: {type: string}
                              trunk: {type: boolean}
                              tags:
                                type: array
                                items: {type: string}
                              serverMetadata:
                                type: array
                                items:
                                  type: object
                                  required: [key, value]
                                  properties:
                                    key: {type: string}
                                    value: {type: string}
                              configDrive: {type: boolean}
                              rootVolume:
                                type: object
                                required: [sizeGiB]
                                properties:
                                  sizeGiB: {type: integer}
                                  type: {type: string}
                                  availabilityZone:
                                    type: object
                                    properties:
                                      from:
                                        type: string
                                        enum: [Machine, Name]
                                        default: Name
                                      name: {type: string}
                              additionalBlockDevices:
                                type: array
                                items:
                                  type: object
                                  required: [name, sizeGiB, storage]
                                  properties:
                                    name: {type: string}
                                    sizeGiB: {type: integer}
                                    storage:
                                      type: object
                                      required: [type]
                                      properties:
                                        type:
                                          type: string
                                          enum: [Local, Volume]
                                        volume:
                                          type: object
                                          properties:
                                            type: {type: string}
                                            availabilityZone:
                                              type: object
                                              properties:
                                                from:
                                                  type: string
                                                  enum: [Machine, Name]
                                                  default: Name
                                                name: {type: string}
                              serverGroup:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                              schedulerHintAdditionalProperties:
                                type: array
                                items:
                                  type: object
                                  required: [name, value]
                                  properties:
                                    name: {type: string}
                                    value:
                                      type: object
                                      required: [type]
                                      properties:
                                        type:
                                          type: string
                                          enum: [Bool, Number, String]
                                        bool: {type: boolean}
                                        number: {type: integer}
                                        string: {type: string}
                              floatingIPPoolRef:
                                type: object
                                required: [kind, name]
                                properties:
                                  kind: {type: string}
                                  name: {type: string}
                                  apiGroup: {type: string}
                              flavorID: {type: string}
                              flavor: {type: string}
                          availabilityZone: {type: string}
                          floatingIP: {type: string}
                      tags:
                        type: array
                        items: {type: string}
                      externalRouterIPs:
                        type: array
                        items:
                          type: object
                          required: [subnet]
                          properties:
                            subnet:
                              type: object
                              properties:
                                id: {type: string}
                                filter:
                                  type: object
                                  properties:
                                    name: {type: string}
                                    description: {type: string}
                                    projectID: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    tagsAny:
                                      type: array
                                      items: {type: string}
                                    notTags:
                                      type: array
                                      items: {type: string}
                                    notTagsAny:
                                      type: array
                                      items: {type: string}
                                    cidr: {type: string}
                                    gatewayIP: {type: string}
                                    ipVersion: {type: integer}
                                    ipv6AddressMode: {type: string}
                                    ipv6RAMode: {type: string}
                            fixedIP: {type: string}
                      networkMTU: {type: integer}
                      disablePortSecurity: {type: boolean}
                      disableExternalNetwork: {type: boolean}
                      apiServerLoadBalancer:
                        type: object
                        properties:
                          enabled: {type: boolean, default: true}
                          additionalPorts:
                            type: array
                            items: {type: integer}
                          allowedCIDRs:
                            type: array
                            items: {type: string}
                          provider: {type: string}
                          flavor: {type: string}
                          availabilityZone: {type: string}
                          network:
                            type: object
                            properties:
                              id: {type: string}
                              filter:
                                type: object
                                properties:
                                  name: {type: string}
                                  description: {type: string}
                                  projectID: {type: string}
                                  tags:
                                    type: array
                                    items: {type: string}
                                  tagsAny:
                                    type: array
                                    items: {type: string}
                                  notTags:
                                    type: array
                                    items: {type: string}
                                  notTagsAny:
                                    type: array
                                    items: {type: string}
                          subnets:
                            type: array
                            items:
                              type: object
                              properties:
                                id: {type: string}
                                filter:
                                  type: object
                                  properties:
                                    name: {type: string}
                                    description: {type: string}
                                    projectID: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    tagsAny:
                                      type: array
                                      items: {type: string}
                                    notTags:
                                      type: array
                                      items: {type: string}
                                    notTagsAny:
                                      type: array
                                      items: {type: string}
                                    cidr: {type: string}
                                    gatewayIP: {type: string}
                                    ipVersion: {type: integer}
                                    ipv6AddressMode: {type: string}
                                    ipv6RAMode: {type: string}
                          monitor:
                            type: object
                            properties:
                              delay: {type: integer}
                              timeout: {type: integer}
                              maxRetries: {type: integer}
                              maxRetriesDown: {type: integer}
                      disableAPIServerFloatingIP: {type: boolean}
                      apiServerPort: {type: integer}
                      apiServerFloatingIP: {type: string}
                      apiServerFixedIP: {type: string}
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [template]
            properties:
              template:
                type: object
                required: [spec]
                properties:
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties: {type: string}
                      annotations:
                        type: object
                        additionalProperties: {type: string}
                  spec:
                    type: object
                    required: [identityRef]
                    properties:
                      identityRef:
                        type: object
                        required: [name, cloudName]
                        properties:
                          name: {type: string}
                          cloudName: {type: string}
                          region: {type: string}
                          type:
                            type: string
                            enum: [ClusterIdentity, Secret]
                            default: Secret
                      managedSubnets:
                        type: array
                        items:
                          type: object
                          required: [cidr]
                          properties:
                            cidr: {type: string}
                            dnsNameservers:
                              type: array
                              items: {type: string}
                            allocationPools:
                              type: array
                              items:
                                type: object
                                required: [start, end]
                                properties:
                                  start: {type: string}
                                  end: {type: string}
                      managedNetwork:
                        type: object
                        properties:
                          mtu: {type: integer}
                          enablePortSecurity: {type: boolean}
                      managedRouter:
                        type: object
                        properties:
                          externalIPs:
                            type: array
                            items:
                              type: object
                              required: [subnet]
                              properties:
                                subnet:
                                  type: object
                                  properties:
                                    id: {type: string}
                                    filter:
                                      type: object
                                      properties:
                                        name: {type: string}
                                        description: {type: string}
                                        projectID: {type: string}
                                        tags:
                                          type: array
                                          items: {type: string}
                                        tagsAny:
                                          type: array
                                          items: {type: string}
                                        notTags:
                                          type: array
                                          items: {type: string}
                                        notTagsAny:
                                          type: array
                                          items: {type: string}
                                        cidr: {type: string}
                                        gatewayIP: {type: string}
                                        ipVersion: {type: integer}
                                        ipv6AddressMode: {type: string}
                                        ipv6RAMode: {type: string}
                                fixedIP: {type: string}
                      network:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      subnets:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                                cidr: {type: string}
                                gatewayIP: {type: string}
                                ipVersion: {type: integer}
                                ipv6AddressMode: {type: string}
                                ipv6RAMode: {type: string}
                      primarySubnet:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                              cidr: {type: string}
                              gatewayIP: {type: string}
                              ipVersion: {type: integer}
                              ipv6AddressMode: {type: string}
                              ipv6RAMode: {type: string}
                      router:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      externalNetwork:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              description: {type: string}
                              projectID: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                              tagsAny:
                                type: array
                                items: {type: string}
                              notTags:
                                type: array
                                items: {type: string}
                              notTagsAny:
                                type: array
                                items: {type: string}
                      enableExternalNetwork: {type: boolean}
                      managedSecurityGroups:
                        type: object
                        properties:
                          allowAllInClusterTraffic: {type: boolean}
                          clusterNodesSecurityGroupRules:
                            type: array
                            items:
                              type: object
                              required: [name, direction]
                              properties:
                                name: {type: string}
                                direction:
                                  type: string
                                  enum: [egress, ingress]
                                description: {type: string}
                                etherType: {type: string}
                                protocol: {type: string}
                                portRangeMin: {type: integer}
                                portRangeMax: {type: integer}
                                remoteGroupID: {type: string}
                                remoteIPPrefix: {type: string}
                                remoteManagedGroups:
                                  type: array
                                  items:
                                    type: string
                                    enum: [bastion, controlplane, worker]
                          controlPlaneNodesSecurityGroupRules:
                            type: array
                            items:
                              type: object
                              required: [name, direction]
                              properties:
                                name: {type: string}
                                direction:
                                  type: string
                                  enum: [egress, ingress]
                                description: {type: string}
                                etherType: {type: string}
                                protocol: {type: string}
                                portRangeMin: {type: integer}
                                portRangeMax: {type: integer}
                                remoteGroupID: {type: string}
                                remoteIPPrefix: {type: string}
                                remoteManagedGroups:
                                  type: array
                                  items:
                                    type: string
                                    enum: [bastion, controlplane, worker]
                          workerNodesSecurityGroupRules:
                            type: array
                            items:
                              type: object
                              required: [name, direction]
                              properties:
                                name: {type: string}
                                direction:
                                  type: string
                                  enum: [egress, ingress]
                                description: {type: string}
                                etherType: {type: string}
                                protocol: {type: string}
                                portRangeMin: {type: integer}
                                portRangeMax: {type: integer}
                                remoteGroupID: {type: string}
                                remoteIPPrefix: {type: string}
                                remoteManagedGroups:
                                  type: array
                                  items:
                                    type: string
                                    enum: [bastion, controlplane, worker]
                      apiServer:
                        type: object
                        properties:
                          port: {type: integer}
                          fixedIP: {type: string}
                          floatingIP: {type: string}
                          enableFloatingIP: {type: boolean}
                          managedLoadBalancer:
                            type: object
                            properties:
                              enabled: {type: boolean, default: true}
                              additionalPorts:
                                type: array
                                items: {type: integer}
                              allowedCIDRs:
                                type: array
                                items: {type: string}
                              provider: {type: string}
                              flavor: {type: string}
                              availabilityZone: {type: string}
                              network:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      description: {type: string}
                                      projectID: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                      tagsAny:
                                        type: array
                                        items: {type: string}
                                      notTags:
                                        type: array
                                        items: {type: string}
                                      notTagsAny:
                                        type: array
                                        items: {type: string}
                              subnets:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    id: {type: string}
                                    filter:
                                      type: object
                                      properties:
                                        name: {type: string}
                                        description: {type: string}
                                        projectID: {type: string}
                                        tags:
                                          type: array
                                          items: {type: string}
                                        tagsAny:
                                          type: array
                                          items: {type: string}
                                        notTags:
                                          type: array
                                          items: {type: string}
                                        notTagsAny:
                                          type: array
                                          items: {type: string}
                                        cidr: {type: string}
                                        gatewayIP: {type: string}
                                        ipVersion: {type: integer}
                                        ipv6AddressMode: {type: string}
                                        ipv6RAMode: {type: string}
                              monitor:
                                type: object
                                properties:
                                  delay: {type: integer}
                                  timeout: {type: integer}
                                  maxRetries: {type: integer}
                                  maxRetriesDown: {type: integer}
                      controlPlaneEndpoint:
                        type: object
                        properties:
                          host: {type: string}
                          port: {type: integer}
                      controlPlaneAvailabilityZones:
                        type: array
                        items: {type: string}
                      controlPlaneOmitAvailabilityZone: {type: boolean}
                      bastion:
                        type: object
                        properties:
                          enabled: {type: boolean, default: true}
                          spec:
                            type: object
                            required: [flavor, image]
                            properties:
                              flavor:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                              image:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                  imageRef:
                                    type: object
                                    properties:
                                      name: {type: string}
                              providerID: {type: string}
                              identityRef:
                                type: object
                                required: [name, cloudName]
                                properties:
                                  name: {type: string}
                                  cloudName: {type: string}
                                  region: {type: string}
                                  type:
                                    type: string
                                    enum: [ClusterIdentity, Secret]
                                    default: Secret
                              sshKeyName: {type: string}
                              ports:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    network:
                                      type: object
                                      properties:
                                        id: {type: string}
                                        filter:
                                          type: object
                                          properties:
                                            name: {type: string}
                                            description: {type: string}
                                            projectID: {type: string}
                                            tags:
                                              type: array
                                              items: {type: string}
                                            tagsAny:
                                              type: array
                                              items: {type: string}
                                            notTags:
                                              type: array
                                              items: {type: string}
                                            notTagsAny:
                                              type: array
                                              items: {type: string}
                                    fixedIPs:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          subnet:
                                            type: object
                                            properties:
                                              id: {type: string}
                                              filter:
                                                type: object
                                                properties:
                                                  name: {type: string}
                                                  description: {type: string}
                                                  projectID: {type: string}
                                                  tags:
                                                    type: array
                                                    items: {type: string}
                                                  tagsAny:
                                                    type: array
                                                    items: {type: string}
                                                  notTags:
                                                    type: array
                                                    items: {type: string}
                                                  notTagsAny:
                                                    type: array
                                                    items: {type: string}
                                                  cidr: {type: string}
                                                  gatewayIP: {type: string}
                                                  ipVersion: {type: integer}
                                                  ipv6AddressMode: {type: string}
                                                  ipv6RAMode: {type: string}
                                          ipAddress: {type: string}
                                    securityGroups:
                                      type: array
                                      items:
                                        type: object
                                        properties:
                                          id: {type: string}
                                          filter:
                                            type: object
                                            properties:
                                              name: {type: string}
                                              description: {type: string}
                                              projectID: {type: string}
                                              tags:
                                                type: array
                                                items: {type: string}
                                              tagsAny:
                                                type: array
                                                items: {type: string}
                                              notTags:
                                                type: array
                                                items: {type: string}
                                              notTagsAny:
                                                type: array
                                                items: {type: string}
                                    nameSuffix: {type: string}
                                    description: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    trunk: {type: boolean}
                                    adminStateUp: {type: boolean}
                                    macAddress: {type: string}
                                    allowedAddressPairs:
                                      type: array
                                      items:
                                        type: object
                                        required: [ipAddress]
                                        properties:
                                          ipAddress: {type: string}
                                          macAddress: {type: string}
                                    hostID: {type: string}
                                    vnicType: {type: string}
                                    profile:
                                      type: object
                                      properties:
                                        ovsHWOffload: {type: boolean}
                                        trustedVF: {type: boolean}
                                    enablePortSecurity: {type: boolean}
                                    propagateUplinkStatus: {type: boolean}
                                    valueSpecs:
                                      type: array
                                      items:
                                        type: object
                                        required: [key, value, name]
                                        properties:
                                          key: {type: string}
                                          value: {type: string}
                                          name: {type: string}
                              securityGroups:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    id: {type: string}
                                    filter:
                                      type: object
                                      properties:
                                        name: {type: string}
                                        description: {type: string}
                                        projectID: {type: string}
                                        tags:
                                          type: array
                                          items: {type: string}
                                        tagsAny:
                                          type: array
                                          items: {type: string}
                                        notTags:
                                          type: array
                                          items: {type: string}
                                        notTagsAny:
                                          type: array
                                          items: {type: string}
                              trunk: {type: boolean}
                              tags:
                                type: array
                                items: {type: string}
                              serverMetadata:
                                type: array
                                items:
                                  type: object
                                  required: [key, value]
                                  properties:
                                    key: {type: string}
                                    value: {type: string}
                              configDrive: {type: boolean}
                              rootVolume:
                                type: object
                                required: [sizeGiB]
                                properties:
                                  sizeGiB: {type: integer}
                                  type: {type: string}
                                  availabilityZone:
                                    type: object
                                    properties:
                                      from:
                                        type: string
                                        enum: [Machine, Name]
                                        default: Name
                                      name: {type: string}
                              additionalBlockDevices:
                                type: array
                                items:
                                  type: object
                                  required: [name, sizeGiB, storage]
                                  properties:
                                    name: {type: string}
                                    sizeGiB: {type: integer}
                                    storage:
                                      type: object
                                      required: [type]
                                      properties:
                                        type:
                                          type: string
                                          enum: [Local, Volume]
                                        volume:
                                          type: object
                                          properties:
                                            type: {type: string}
                                            availabilityZone:
                                              type: object
                                              properties:
                                                from:
                                                  type: string
                                                  enum: [Machine, Name]
                                                  default: Name
                                                name: {type: string}
                              serverGroup:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                              schedulerHintAdditionalProperties:
                                type: array
                                items:
                                  type: object
                                  required: [name, value]
                                  properties:
                                    name: {type: string}
                                    value:
                                      type: object
                                      required: [type]
                                      properties:
                                        type:
                                          type: string
                                          enum: [Bool, Number, String]
                                        bool: {type: boolean}
                                        number: {type: integer}
                                        string: {type: string}
                              floatingIPPoolRef:
                                type: object
                                required: [kind, name]
                                properties:
                                  kind: {type: string}
                                  name: {type: string}
                                  apiGroup: {type: string}
                          availabilityZone: {type: string}
                          floatingIP: {type: string}
                      tags:
                        type: array
                        items: {type: string}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: '{{ .Release.Namespace }}', name: '{{ include "moorage.fullname" . }}-webhook', path: /convert}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackmachinetemplates.infrastructure.cluster.x-k8s.io
  labels: {cluster.x-k8s.io/v1beta1: v1beta1, cluster.x-k8s.io/v1beta2: v1beta2, clusterctl.cluster.x-k8s.io: ''}
  annotations: {helm.sh/resource-policy: keep, cert-manager.io/inject-ca-from: '{{ .Release.Namespace }}/{{ include "moorage.fullname" . }}-webhook'}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names:
    kind: OpenStackMachineTemplate
    plural: openstackmachinetemplates
    shortNames: [osmt]
    categories: [cluster-api]
  versions:
  - name: v1beta1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [template]
            properties:
              template:
                type: object
                required: [spec]
                properties:
                  spec:
                    type: object
                    required: [image]
                    properties:
                      image:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                          imageRef:
                            type: object
                            properties:
                              name: {type: string}
                      providerID: {type: string}
                      identityRef:
                        type: object
                        required: [name, cloudName]
                        properties:
                          name: {type: string}
                          cloudName: {type: string}
                          region: {type: string}
                          type:
                            type: string
                            enum: [ClusterIdentity, Secret]
                            default: Secret
                      sshKeyName: {type: string}
                      ports:
                        type: array
                        items:
                          type: object
                          properties:
                            network:
                              type: object
                              properties:
                                id: {type: string}
                                filter:
                                  type: object
                                  properties:
                                    name: {type: string}
                                    description: {type: string}
                                    projectID: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    tagsAny:
                                      type: array
                                      items: {type: string}
                                    notTags:
                                      type: array
                                      items: {type: string}
                                    notTagsAny:
                                      type: array
                                      items: {type: string}
                            fixedIPs:
                              type: array
                              items:
                                type: object
                                properties:
                                  subnet:
                                    type: object
                                    properties:
                                      id: {type: string}
                                      filter:
                                        type: object
                                        properties:
                                          name: {type: string}
                                          description: {type: string}
                                          projectID: {type: string}
                                          tags:
                                            type: array
                                            items: {type: string}
                                          tagsAny:
                                            type: array
                                            items: {type: string}
                                          notTags:
                                            type: array
                                            items: {type: string}
                                          notTagsAny:
                                            type: array
                                            items: {type: string}
                                          cidr: {type: string}
                                          gatewayIP: {type: string}
                                          ipVersion: {type: integer}
                                          ipv6AddressMode: {type: string}
                                          ipv6RAMode: {type: string}
                                  ipAddress: {type: string}
                            securityGroups:
                              type: array
                              items:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      description: {type: string}
                                      projectID: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                      tagsAny:
                                        type: array
                                        items: {type: string}
                                      notTags:
                                        type: array
                                        items: {type: string}
                                      notTagsAny:
                                        type: array
                                        items: {type: string}
                            nameSuffix: {type: string}
                            description: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            trunk: {type: boolean}
                            adminStateUp: {type: boolean}
                            macAddress: {type: string}
                            allowedAddressPairs:
                              type: array
                              items:
                                type: object
                                required: [ipAddress]
                                properties:
                                  ipAddress: {type: string}
                                  macAddress: {type: string}
                            hostID: {type: string}
                            vnicType: {type: string}
                            profile:
                              type: object
                              properties:
                                ovsHWOffload: {type: boolean}
                                trustedVF: {type: boolean}
                            propagateUplinkStatus: {type: boolean}
                            valueSpecs:
                              type: array
                              items:
                                type: object
                                required: [key, value, name]
                                properties:
                                  key: {type: string}
                                  value: {type: string}
                                  name: {type: string}
                            disablePortSecurity: {type: boolean}
                      securityGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                      trunk: {type: boolean}
                      tags:
                        type: array
                        items: {type: string}
                      serverMetadata:
                        type: array
                        items:
                          type: object
                          required: [key, value]
                          properties:
                            key: {type: string}
                            value: {type: string}
                      configDrive: {type: boolean}
                      rootVolume:
                        type: object
                        required: [sizeGiB]
                        properties:
                          sizeGiB: {type: integer}
                          type: {type: string}
                          availabilityZone:
                            type: object
                            properties:
                              from:
                                type: string
                                enum: [Machine, Name]
                                default: Name
                              name: {type: string}
                      additionalBlockDevices:
                        type: array
                        items:
                          type: object
                          required: [name, sizeGiB, storage]
                          properties:
                            name: {type: string}
                            sizeGiB: {type: integer}
                            storage:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Local, Volume]
                                volume:
                                  type: object
                                  properties:
                                    type: {type: string}
                                    availabilityZone:
                                      type: object
                                      properties:
                                        from:
                                          type: string
                                          enum: [Machine, Name]
                                          default: Name
                                        name: {type: string}
                      serverGroup:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                      schedulerHintAdditionalProperties:
                        type: array
                        items:
                          type: object
                          required: [name, value]
                          properties:
                            name: {type: string}
                            value:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Bool, Number, String]
                                bool: {type: boolean}
                                number: {type: integer}
                                string: {type: string}
                      floatingIPPoolRef:
                        type: object
                        required: [kind, name]
                        properties:
                          kind: {type: string}
                          name: {type: string}
                          apiGroup: {type: string}
                      flavorID: {type: string}
                      flavor: {type: string}
          status:
            type: object
            properties:
              capacity:
                type: object
                additionalProperties: {x-kubernetes-int-or-string: true}
              nodeInfo:
                type: object
                properties:
                  operatingSystem: {type: string}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    severity: {type: string}
    subresources:
      status: {}
  - name: v1beta2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [template]
            properties:
              template:
                type: object
                required: [spec]
                properties:
                  metadata:
                    type: object
                    properties:
                      labels:
                        type: object
                        additionalProperties: {type: string}
                      annotations:
                        type: object
                        additionalProperties: {type: string}
                  spec:
                    type: object
                    required: [flavor, image]
                    properties:
                      flavor:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                      image:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                              tags:
                                type: array
                                items: {type: string}
                          imageRef:
                            type: object
                            properties:
                              name: {type: string}
                      providerID: {type: string}
                      identityRef:
                        type: object
                        required: [name, cloudName]
                        properties:
                          name: {type: string}
                          cloudName: {type: string}
                          region: {type: string}
                          type:
                            type: string
                            enum: [ClusterIdentity, Secret]
                            default: Secret
                      sshKeyName: {type: string}
                      ports:
                        type: array
                        items:
                          type: object
                          properties:
                            network:
                              type: object
                              properties:
                                id: {type: string}
                                filter:
                                  type: object
                                  properties:
                                    name: {type: string}
                                    description: {type: string}
                                    projectID: {type: string}
                                    tags:
                                      type: array
                                      items: {type: string}
                                    tagsAny:
                                      type: array
                                      items: {type: string}
                                    notTags:
                                      type: array
                                      items: {type: string}
                                    notTagsAny:
                                      type: array
                                      items: {type: string}
                            fixedIPs:
                              type: array
                              items:
                                type: object
                                properties:
                                  subnet:
                                    type: object
                                    properties:
                                      id: {type: string}
                                      filter:
                                        type: object
                                        properties:
                                          name: {type: string}
                                          description: {type: string}
                                          projectID: {type: string}
                                          tags:
                                            type: array
                                            items: {type: string}
                                          tagsAny:
                                            type: array
                                            items: {type: string}
                                          notTags:
                                            type: array
                                            items: {type: string}
                                          notTagsAny:
                                            type: array
                                            items: {type: string}
                                          cidr: {type: string}
                                          gatewayIP: {type: string}
                                          ipVersion: {type: integer}
                                          ipv6AddressMode: {type: string}
                                          ipv6RAMode: {type: string}
                                  ipAddress: {type: string}
                            securityGroups:
                              type: array
                              items:
                                type: object
                                properties:
                                  id: {type: string}
                                  filter:
                                    type: object
                                    properties:
                                      name: {type: string}
                                      description: {type: string}
                                      projectID: {type: string}
                                      tags:
                                        type: array
                                        items: {type: string}
                                      tagsAny:
                                        type: array
                                        items: {type: string}
                                      notTags:
                                        type: array
                                        items: {type: string}
                                      notTagsAny:
                                        type: array
                                        items: {type: string}
                            nameSuffix: {type: string}
                            description: {type: string}
                            tags:
                              type: array
                              items: {type: string}
                            trunk: {type: boolean}
                            adminStateUp: {type: boolean}
                            macAddress: {type: string}
                            allowedAddressPairs:
                              type: array
                              items:
                                type: object
                                required: [ipAddress]
                                properties:
                                  ipAddress: {type: string}
                                  macAddress: {type: string}
                            hostID: {type: string}
                            vnicType: {type: string}
                            profile:
                              type: object
                              properties:
                                ovsHWOffload: {type: boolean}
                                trustedVF: {type: boolean}
                            enablePortSecurity: {type: boolean}
                            propagateUplinkStatus: {type: boolean}
                            valueSpecs:
                              type: array
                              items:
                                type: object
                                required: [key, value, name]
                                properties:
                                  key: {type: string}
                                  value: {type: string}
                                  name: {type: string}
                      securityGroups:
                        type: array
                        items:
                          type: object
                          properties:
                            id: {type: string}
                            filter:
                              type: object
                              properties:
                                name: {type: string}
                                description: {type: string}
                                projectID: {type: string}
                                tags:
                                  type: array
                                  items: {type: string}
                                tagsAny:
                                  type: array
                                  items: {type: string}
                                notTags:
                                  type: array
                                  items: {type: string}
                                notTagsAny:
                                  type: array
                                  items: {type: string}
                      trunk: {type: boolean}
                      tags:
                        type: array
                        items: {type: string}
                      serverMetadata:
                        type: array
                        items:
                          type: object
                          required: [key, value]
                          properties:
                            key: {type: string}
                            value: {type: string}
                      configDrive: {type: boolean}
                      rootVolume:
                        type: object
                        required: [sizeGiB]
                        properties:
                          sizeGiB: {type: integer}
                          type: {type: string}
                          availabilityZone:
                            type: object
                            properties:
                              from:
                                type: string
                                enum: [Machine, Name]
                                default: Name
                              name: {type: string}
                      additionalBlockDevices:
                        type: array
                        items:
                          type: object
                          required: [name, sizeGiB, storage]
                          properties:
                            name: {type: string}
                            sizeGiB: {type: integer}
                            storage:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Local, Volume]
                                volume:
                                  type: object
                                  properties:
                                    type: {type: string}
                                    availabilityZone:
                                      type: object
                                      properties:
                                        from:
                                          type: string
                                          enum: [Machine, Name]
                                          default: Name
                                        name: {type: string}
                      serverGroup:
                        type: object
                        properties:
                          id: {type: string}
                          filter:
                            type: object
                            properties:
                              name: {type: string}
                      schedulerHintAdditionalProperties:
                        type: array
                        items:
                          type: object
                          required: [name, value]
                          properties:
                            name: {type: string}
                            value:
                              type: object
                              required: [type]
                              properties:
                                type:
                                  type: string
                                  enum: [Bool, Number, String]
                                bool: {type: boolean}
                                number: {type: integer}
                                string: {type: string}
                      floatingIPPoolRef:
                        type: object
                        required: [kind, name]
                        properties:
                          kind: {type: string}
                          name: {type: string}
                          apiGroup: {type: string}
          status:
            type: object
            properties:
              capacity:
                type: object
                additionalProperties: {x-kubernetes-int-or-string: true}
              nodeInfo:
                type: object
                properties:
                  operatingSystem: {type: string}
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type: {type: string}
                    status: {type: string}
                    reason: {type: string}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer}
    subresources:
      status: {}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {namespace: '{{ .Release.Namespace }}', name: '{{ include "moorage.fullname" . }}-webhook', path: /convert}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: openstackclusteridentities.infrastructure.cluster.x-k8s.io
  labels: {clusterctl.cluster.x-k8s.io: ''}
  annotations: {helm.sh/resource-policy: keep}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Cluster
  names:
    kind: OpenStackClusterIdentity
    plural: openstackclusteridentities
    shortNames: [osci]
    categories: [cluster-api]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [secretRef]
            properties:
              secretRef:
                type: object
                required: [name, namespace]
                properties:
                  name: {type: string}
                  namespace: {type: string}
              namespaceSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties: {type: string}
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      required: [key, operator]
                      properties:
                        key: {type: string}
                        operator: {type: string}
                        values:
                          type: array
                          items: {type: string}
{{- end }}
