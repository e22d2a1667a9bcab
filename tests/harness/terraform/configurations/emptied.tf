# Values that `emptied` takes away again, and arguments that upstream's own tests write in unusual ways.
terraform {
  required_providers {
    openstack = { source = "moorage/moorage" }
  }
}

variable "subnet" {}

variable "emptied" {
  default = false
}

data "openstack_networking_subnet_v2" "own" {
  subnet_id = var.subnet
}

data "openstack_networking_network_v2" "outside" {
  name = "public"
}

resource "openstack_lb_loadbalancer_v2" "it" {
  vip_subnet_id = var.subnet
}

resource "openstack_lb_pool_v2" "it" {
  loadbalancer_id = openstack_lb_loadbalancer_v2.it.id
  protocol        = "HTTP"
  lb_method       = "ROUND_ROBIN"
  tls_enabled     = !var.emptied
  alpn_protocols  = var.emptied ? [] : ["h2"]
  tls_versions    = var.emptied ? [] : ["TLSv1.3"]
}

resource "openstack_lb_members_v2" "it" {
  pool_id = openstack_lb_pool_v2.it.id
  member {
    address       = "127.0.1.1"
    protocol_port = 80
    subnet_id     = var.emptied ? null : var.subnet
  }
}

resource "openstack_networking_port_v2" "it" {
  network_id = data.openstack_networking_subnet_v2.own.network_id
  fixed_ip {
    subnet_id = var.emptied ? null : var.subnet
  }
}

resource "openstack_networking_router_v2" "it" {
  external_network_id = var.emptied ? "" : data.openstack_networking_network_v2.outside.id
}

resource "openstack_networking_floatingip_v2" "it" {
  pool       = "public"
  subnet_ids = concat(["00000000-0000-4000-8000-000000000000"], tolist(data.openstack_networking_network_v2.outside.subnets))
}

resource "openstack_networking_secgroup_v2" "it" {
  name = "it"
}

resource "openstack_networking_secgroup_rule_v2" "it" {
  security_group_id = openstack_networking_secgroup_v2.it.id
  direction         = "ingress"
  ethertype         = "IPv6"
  remote_ip_prefix  = "2001:DB8:FC00::/39"
}
