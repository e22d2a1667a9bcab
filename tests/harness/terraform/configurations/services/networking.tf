# Neutron's extensions, and the data sources of Neutron and Octavia that everything.tf lacks.
resource "openstack_networking_address_group_v2" "it" {
  name      = local.name
  addresses = ["10.1.0.0/24", "10.2.${local.size}.0/24"]
}

resource "openstack_networking_addressscope_v2" "it" {
  name = local.name
}

resource "openstack_networking_subnetpool_v2" "it" {
  name     = local.name
  prefixes = var.edited ? ["10.8.0.0/16", "10.10.0.0/16"] : ["10.8.0.0/16"]
  tags     = local.tags
}

resource "openstack_networking_quota_v2" "it" {
  provider    = openstack.admin
  project_id  = var.project
  rbac_policy = 50 + local.size
}

resource "openstack_networking_network_v2" "it" {
  name = "inner"
}

resource "openstack_networking_subnet_v2" "it" {
  network_id = openstack_networking_network_v2.it.id
  cidr       = "10.7.0.0/24"
}

resource "openstack_networking_subnet_route_v2" "it" {
  subnet_id        = openstack_networking_subnet_v2.it.id
  destination_cidr = "10.3.0.0/24"
  next_hop         = "10.7.0.3"
}

resource "openstack_networking_rbac_policy_v2" "it" {
  action        = "access_as_shared"
  object_type   = "network"
  object_id     = openstack_networking_network_v2.it.id
  target_tenant = var.edited ? var.project : var.other_project
}

resource "openstack_networking_network_v2" "segmented" {
  provider = openstack.admin
  name     = var.project
}

resource "openstack_networking_segment_v2" "it" {
  provider     = openstack.admin
  name         = local.name
  network_id   = openstack_networking_network_v2.segmented.id
  network_type = "geneve"
}

resource "openstack_networking_router_v2" "it" {
  external_network_id = data.openstack_networking_network_v2.outside.id
}

resource "openstack_networking_router_interface_v2" "it" {
  router_id = openstack_networking_router_v2.it.id
  subnet_id = openstack_networking_subnet_v2.it.id
}

resource "openstack_networking_router_route_v2" "it" {
  router_id        = openstack_networking_router_interface_v2.it.router_id
  destination_cidr = "10.4.0.0/24"
  next_hop         = "10.7.0.4"
}

resource "openstack_networking_router_v2" "routed" {
  external_network_id = data.openstack_networking_network_v2.outside.id
}

resource "openstack_networking_router_routes_v2" "it" {
  router_id = openstack_networking_router_v2.routed.id
  routes {
    destination_cidr = "10.5.${local.size}.0/24"
    next_hop         = cidrhost("${openstack_networking_router_v2.routed.external_fixed_ip[0].ip_address}/24", 1)
  }
}

resource "openstack_networking_port_v2" "it" {
  name       = "parent"
  network_id = openstack_networking_subnet_v2.it.network_id
}

resource "openstack_networking_port_v2" "child" {
  network_id = var.network
}

resource "openstack_networking_trunk_v2" "it" {
  name    = local.name
  port_id = openstack_networking_port_v2.it.id
  tags    = local.tags
  sub_port {
    port_id           = openstack_networking_port_v2.child.id
    segmentation_type = "vlan"
    segmentation_id   = local.size
  }
}

resource "openstack_networking_secgroup_v2" "it" {
  name = "one"
}

resource "openstack_networking_secgroup_v2" "other" {
  name = "other"
}

resource "openstack_networking_port_secgroup_associate_v2" "it" {
  port_id            = openstack_networking_port_v2.it.id
  security_group_ids = [var.edited ? openstack_networking_secgroup_v2.other.id : openstack_networking_secgroup_v2.it.id]
}

resource "openstack_networking_floatingip_v2" "it" {
  pool       = "public"
  depends_on = [openstack_networking_router_interface_v2.it]
}

resource "openstack_networking_portforwarding_v2" "it" {
  floatingip_id       = openstack_networking_floatingip_v2.it.id
  internal_port_id    = openstack_networking_port_v2.it.id
  internal_ip_address = openstack_networking_port_v2.it.all_fixed_ips[0]
  internal_port       = 80
  external_port       = 8000 + local.size
  protocol            = "tcp"
}

resource "openstack_networking_qos_policy_v2" "it" {
  provider = openstack.admin
  name     = local.name
  tags     = local.tags
}

resource "openstack_networking_qos_bandwidth_limit_rule_v2" "it" {
  provider      = openstack.admin
  qos_policy_id = openstack_networking_qos_policy_v2.it.id
  max_kbps      = 3000 + local.size
}

resource "openstack_networking_qos_minimum_bandwidth_rule_v2" "it" {
  provider      = openstack.admin
  qos_policy_id = openstack_networking_qos_policy_v2.it.id
  min_kbps      = 100 + local.size
}

resource "openstack_networking_qos_dscp_marking_rule_v2" "it" {
  provider      = openstack.admin
  qos_policy_id = openstack_networking_qos_policy_v2.it.id
  dscp_mark     = 8 * local.size
}

resource "openstack_networking_bgp_peer_v2" "it" {
  provider  = openstack.admin
  name      = local.name
  peer_ip   = "192.0.2.1"
  remote_as = 65001
}

resource "openstack_networking_bgp_speaker_v2" "it" {
  provider = openstack.admin
  name     = local.name
  local_as = 65000
  peers    = var.edited ? [] : [openstack_networking_bgp_peer_v2.it.id]
}

resource "openstack_lb_loadbalancer_v2" "it" {
  vip_subnet_id = var.subnet
}

resource "openstack_lb_listener_v2" "it" {
  name            = "web"
  loadbalancer_id = openstack_lb_loadbalancer_v2.it.id
  protocol        = "TCP"
  protocol_port   = 80
}

resource "openstack_lb_pool_v2" "it" {
  name        = "web"
  listener_id = openstack_lb_listener_v2.it.id
  protocol    = "TCP"
  lb_method   = "ROUND_ROBIN"
}

resource "openstack_lb_member_v2" "it" {
  name          = "web"
  pool_id       = openstack_lb_pool_v2.it.id
  address       = "192.0.2.2"
  protocol_port = 8080
}

resource "openstack_lb_monitor_v2" "it" {
  name        = "web"
  pool_id     = openstack_lb_pool_v2.it.id
  type        = "TCP"
  delay       = 5
  timeout     = 3
  max_retries = 2
}

resource "openstack_lb_flavorprofile_v2" "it" {
  provider      = openstack.admin
  name          = var.project
  provider_name = "amphora"
  flavor_data   = jsonencode({ loadbalancer_topology = "SINGLE" })
}

resource "openstack_lb_flavor_v2" "it" {
  provider          = openstack.admin
  name              = var.project
  flavor_profile_id = openstack_lb_flavorprofile_v2.it.id
}

data "openstack_networking_network_v2" "outside" {
  name = "public"
}

data "openstack_networking_addressscope_v2" "it" {
  name = openstack_networking_addressscope_v2.it.name
}

data "openstack_networking_subnetpool_v2" "it" {
  name = openstack_networking_subnetpool_v2.it.name
}

data "openstack_networking_subnet_ids_v2" "it" {
  network_id = openstack_networking_subnet_v2.it.network_id
}

data "openstack_networking_port_ids_v2" "it" {
  name = openstack_networking_port_v2.it.name
}

data "openstack_networking_trunk_v2" "it" {
  name = openstack_networking_trunk_v2.it.name
}

data "openstack_networking_quota_v2" "it" {
  provider   = openstack.admin
  project_id = openstack_networking_quota_v2.it.project_id
}

data "openstack_networking_segment_v2" "it" {
  provider = openstack.admin
  name     = openstack_networking_segment_v2.it.name
}

data "openstack_networking_qos_policy_v2" "it" {
  provider = openstack.admin
  name     = openstack_networking_qos_policy_v2.it.name
}

data "openstack_networking_qos_bandwidth_limit_rule_v2" "it" {
  provider      = openstack.admin
  qos_policy_id = openstack_networking_qos_bandwidth_limit_rule_v2.it.qos_policy_id
}

data "openstack_networking_qos_minimum_bandwidth_rule_v2" "it" {
  provider      = openstack.admin
  qos_policy_id = openstack_networking_qos_minimum_bandwidth_rule_v2.it.qos_policy_id
}

data "openstack_networking_qos_dscp_marking_rule_v2" "it" {
  provider      = openstack.admin
  qos_policy_id = openstack_networking_qos_dscp_marking_rule_v2.it.qos_policy_id
}

data "openstack_networking_bgp_peer_v2" "it" {
  provider = openstack.admin
  name     = openstack_networking_bgp_peer_v2.it.name
}

data "openstack_networking_bgp_speaker_v2" "it" {
  provider = openstack.admin
  name     = openstack_networking_bgp_speaker_v2.it.name
}

data "openstack_lb_listener_v2" "it" {
  name = openstack_lb_listener_v2.it.name
}

data "openstack_lb_pool_v2" "it" {
  pool_id = openstack_lb_member_v2.it.pool_id
}

data "openstack_lb_member_v2" "it" {
  pool_id = openstack_lb_pool_v2.it.id
  name    = openstack_lb_member_v2.it.name
}

data "openstack_lb_monitor_v2" "it" {
  name = openstack_lb_monitor_v2.it.name
}

data "openstack_lb_flavor_v2" "it" {
  name = openstack_lb_flavor_v2.it.name
}

data "openstack_loadbalancer_flavor_v2" "it" {
  flavor_id = openstack_lb_flavor_v2.it.id
}

data "openstack_lb_flavorprofile_v2" "it" {
  provider = openstack.admin
  name     = openstack_lb_flavorprofile_v2.it.name
}

output "pairs" {
  sensitive = true
  value = {
    scope      = [data.openstack_networking_addressscope_v2.it.id, openstack_networking_addressscope_v2.it.id]
    prefixes   = [length(data.openstack_networking_subnetpool_v2.it.prefixes), local.size]
    subnets    = [data.openstack_networking_subnet_ids_v2.it.ids, [openstack_networking_subnet_v2.it.id]]
    ports      = [data.openstack_networking_port_ids_v2.it.ids, [openstack_networking_port_v2.it.id]]
    trunk      = [data.openstack_networking_trunk_v2.it.sub_port[0].segmentation_id, local.size]
    quota      = [data.openstack_networking_quota_v2.it.rbac_policy, 50 + local.size]
    segment    = [data.openstack_networking_segment_v2.it.network_type, "geneve"]
    policy     = [data.openstack_networking_qos_policy_v2.it.all_tags, local.tags]
    limit      = [data.openstack_networking_qos_bandwidth_limit_rule_v2.it.max_kbps, 3000 + local.size]
    minimum    = [data.openstack_networking_qos_minimum_bandwidth_rule_v2.it.min_kbps, 100 + local.size]
    mark       = [data.openstack_networking_qos_dscp_marking_rule_v2.it.dscp_mark, 8 * local.size]
    peer       = [data.openstack_networking_bgp_peer_v2.it.remote_as, 65001]
    speaker    = [length(data.openstack_networking_bgp_speaker_v2.it.peers), var.edited ? 0 : 1]
    listener   = [data.openstack_lb_listener_v2.it.protocol_port, 80]
    pool       = [data.openstack_lb_pool_v2.it.members[*].address, ["192.0.2.2"]]
    member     = [data.openstack_lb_member_v2.it.protocol_port, 8080]
    monitor    = [data.openstack_lb_monitor_v2.it.delay, 5]
    flavor     = [data.openstack_lb_flavor_v2.it.id, openstack_lb_flavor_v2.it.id]
    old_flavor = [data.openstack_loadbalancer_flavor_v2.it.name, var.project]
    profile    = [data.openstack_lb_flavorprofile_v2.it.provider_name, "amphora"]
  }
}
