# A load balancer in front of many nodes, each with a member of its own, on a network made for them.
terraform {
  required_providers {
    openstack = { source = "moorage/moorage" }
  }
}

provider "openstack" {
  use_octavia        = true
  endpoint_overrides = {}
}

variable "members" {
  default = 20
}

data "openstack_networking_network_v2" "outside" {
  name = "public"
}

resource "openstack_networking_network_v2" "shop" {
  name = "shop"
}

resource "openstack_networking_subnet_v2" "shop" {
  name       = "shop"
  network_id = openstack_networking_network_v2.shop.id
  cidr       = "10.20.0.0/24"
}

resource "openstack_networking_router_v2" "shop" {
  name                = "shop"
  external_network_id = data.openstack_networking_network_v2.outside.id
}

resource "openstack_networking_router_interface_v2" "shop" {
  router_id = openstack_networking_router_v2.shop.id
  subnet_id = openstack_networking_subnet_v2.shop.id
}

resource "openstack_networking_secgroup_v2" "nodes" {
  name = "shop-nodes"
}

resource "openstack_networking_secgroup_rule_v2" "open" {
  for_each = {
    ssh        = { from = 22, to = 22 }
    api        = { from = 6443, to = 6443 }
    node_ports = { from = 30000, to = 32767 }
  }
  security_group_id = openstack_networking_secgroup_v2.nodes.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = each.value.from
  port_range_max    = each.value.to
  remote_ip_prefix  = openstack_networking_subnet_v2.shop.cidr
}

resource "openstack_lb_loadbalancer_v2" "shop" {
  name          = "shop"
  vip_subnet_id = openstack_networking_subnet_v2.shop.id
}

resource "openstack_lb_listener_v2" "shop" {
  name            = "shop-${openstack_lb_loadbalancer_v2.shop.vip_address}" # unknown, with a known prefix
  loadbalancer_id = openstack_lb_loadbalancer_v2.shop.id
  protocol        = "TCP"
  protocol_port   = 80
}

resource "openstack_lb_pool_v2" "shop" {
  name        = "shop"
  listener_id = openstack_lb_listener_v2.shop.id
  protocol    = "TCP"
  lb_method   = "ROUND_ROBIN"
}

resource "openstack_lb_monitor_v2" "shop" {
  pool_id     = openstack_lb_pool_v2.shop.id
  type        = "TCP"
  delay       = 5
  timeout     = 3
  max_retries = 3
}

resource "openstack_lb_member_v2" "node" {
  count         = var.members
  name          = "node-${count.index}"
  pool_id       = openstack_lb_pool_v2.shop.id
  subnet_id     = openstack_networking_subnet_v2.shop.id
  address       = cidrhost(openstack_networking_subnet_v2.shop.cidr, 100 + count.index)
  protocol_port = 30080
}

resource "openstack_networking_floatingip_v2" "shop" {
  pool       = data.openstack_networking_network_v2.outside.name
  port_id    = openstack_lb_loadbalancer_v2.shop.vip_port_id
  depends_on = [openstack_networking_router_interface_v2.shop]
}

output "address" {
  value = openstack_networking_floatingip_v2.shop.address
}
