# Edit this file, then run: moorage cluster update a.example.com
version: 1
name: a.example.com
kubernetesVersion: 1.34.3
image: blank
zones:
- nova
controlPlane:
  count: 1
  size: small
  image: ''
  zones: []
  volumeSize: 0
nodeGroups:
  nodes:
    count: 1
    size: small
    image: ''
    zones: []
    volumeSize: 0
network:
  cidr: 10.0.0.0/16
  podCidr: 10.244.0.0/16
  serviceCidr: 10.96.0.0/12
  networking: flannel
  topology: private
api:
  loadBalancerType: public
  access:
  - 0.0.0.0/0
ssh:
  publicKeys: []
  access:
  - 0.0.0.0/0
  bastion: false
openstack:
  network: ''
  externalNetwork: c6ce20aa-301b-43e5-ac6e-8ced9e9b118f
  externalSubnet: ''
  floatingSubnet: ''
  dnsServers: []
  octaviaProvider: ''
cloudController:
  image: moorage:0.1.0
  cloudConfig: ''
downloads:
  kubernetesReleases: ''
  cniPluginsReleases: ''
  kubernetesImages: ''
  networkingManifest: ''
