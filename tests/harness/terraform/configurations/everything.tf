# Load balancers, and what every Neutron has. `edited` changes all that can be changed in place.
terraform {
  required_providers {
    openstack = { source = "moorage/moorage" }
  }
}

provider "openstack" {
  alias = "admin"
  cloud = "admin"
}

variable "project" {}

variable "edited" {
  default = false
}

locals {
  name = "${var.project}-${var.edited ? "second" : "first"}"
  note = var.edited ? null : "caf\u00e9 & \"co\""
  tags = var.edited ? ["b", "c"] : ["a", "b"]
}

resource "openstack_networking_network_v2" "it" {
  name        = local.name
  description = local.note
  mtu         = var.edited ? 1300 : 1400
  tags        = local.tags
  timeouts {
    create = "5m"
  }
}

resource "openstack_networking_subnet_v2" "it" {
  name            = local.name
  network_id      = openstack_networking_network_v2.it.id
  cidr            = "10.30.0.0/24"
  dns_nameservers = var.edited ? null : ["127.0.0.54", "127.0.0.53"]
  enable_dhcp     = !var.edited
  tags            = local.tags
  allocation_pool {
    start = "10.30.0.100"
    end   = var.edited ? "10.30.0.250" : "10.30.0.200"
  }
}

resource "openstack_networking_router_v2" "it" {
  name                = local.name
  external_network_id = data.openstack_networking_network_v2.outside.id
  tags                = local.tags
}

resource "openstack_networking_router_interface_v2" "it" {
  router_id     = openstack_networking_router_v2.it.id
  subnet_id     = openstack_networking_subnet_v2.it.id
  force_destroy = var.edited
}

resource "openstack_networking_secgroup_v2" "it" {
  name                 = local.name
  delete_default_rules = true
  tags                 = local.tags
}

resource "openstack_networking_secgroup_rule_v2" "it" {
  security_group_id = openstack_networking_secgroup_v2.it.id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = "tcp"
  port_range_min    = 80
  port_range_max    = var.edited ? 90 : 80
  remote_ip_prefix  = "0.0.0.0/0"
}

resource "openstack_networking_port_v2" "it" {
  name               = local.name
  network_id         = openstack_networking_network_v2.it.id
  security_group_ids = [openstack_networking_secgroup_v2.it.id]
  tags               = local.tags
  fixed_ip {
    subnet_id  = openstack_networking_subnet_v2.it.id
    ip_address = "10.30.0.10"
  }
  allowed_address_pairs {
    ip_address = var.edited ? "10.30.0.12" : "10.30.0.11"
  }
  extra_dhcp_option {
    name  = var.edited ? "tftp-server" : "bootfile-name"
    value = "boot"
  }
}

resource "openstack_networking_port_v2" "spare" {
  network_id         = openstack_networking_network_v2.it.id
  no_security_groups = true
  fixed_ip {
    subnet_id = openstack_networking_subnet_v2.it.id
  }
}

resource "openstack_networking_floatingip_v2" "it" {
  pool        = "public"
  description = local.note
  tags        = local.tags
}

resource "openstack_networking_floatingip_associate_v2" "it" {
  floating_ip = openstack_networking_floatingip_v2.it.address
  port_id     = var.edited ? openstack_networking_port_v2.spare.id : openstack_networking_port_v2.it.id
  depends_on  = [openstack_networking_router_interface_v2.it]
}

resource "openstack_lb_loadbalancer_v2" "it" {
  name          = local.name
  description   = local.note
  vip_subnet_id = openstack_networking_subnet_v2.it.id
  tags          = local.tags
}

resource "openstack_lb_listener_v2" "it" {
  name                = local.name
  loadbalancer_id     = openstack_lb_loadbalancer_v2.it.id
  protocol            = "HTTP"
  protocol_port       = 80
  timeout_client_data = var.edited ? 2000 : 1000
  insert_headers      = var.edited ? null : { X-Forwarded-For = "true" }
  allowed_cidrs       = var.edited ? null : ["10.0.0.0/8", "127.0.0.0/8"]
}

resource "openstack_lb_pool_v2" "it" {
  name        = local.name
  listener_id = openstack_lb_listener_v2.it.id
  protocol    = "HTTP"
  lb_method   = var.edited ? "LEAST_CONNECTIONS" : "ROUND_ROBIN"
  dynamic "persistence" {
    for_each = var.edited ? [] : ["session"]
    content {
      type        = "APP_COOKIE"
      cookie_name = persistence.value
    }
  }
}

resource "openstack_lb_member_v2" "it" {
  pool_id       = openstack_lb_pool_v2.it.id
  address       = "127.0.1.1"
  protocol_port = 8080
  weight        = var.edited ? 0 : 5
  monitor_port  = var.edited ? null : 8081
}

resource "openstack_lb_monitor_v2" "it" {
  pool_id      = openstack_lb_pool_v2.it.id
  type         = "HTTP"
  delay        = var.edited ? 10 : 5
  timeout      = 3
  max_retries  = 3
  url_path     = "/${local.name}"
  http_version = "1.1"
  domain_name  = "shop.example"
}

resource "openstack_lb_pool_v2" "api" {
  loadbalancer_id = openstack_lb_loadbalancer_v2.it.id
  protocol        = "HTTP"
  lb_method       = "ROUND_ROBIN"
}

resource "openstack_lb_members_v2" "it" {
  pool_id = openstack_lb_pool_v2.api.id
  member {
    address       = "127.0.2.1"
    protocol_port = 8080
  }
  member {
    name          = local.name
    address       = var.edited ? openstack_networking_port_v2.spare.all_fixed_ips[0] : "127.0.2.2"
    protocol_port = 8080
    weight        = 2
  }
}

resource "openstack_lb_l7policy_v2" "it" {
  listener_id      = openstack_lb_listener_v2.it.id
  action           = var.edited ? "REDIRECT_TO_URL" : "REDIRECT_TO_POOL"
  redirect_pool_id = var.edited ? null : openstack_lb_pool_v2.api.id
  redirect_url     = var.edited ? "https://shop.example/" : null
}

resource "openstack_lb_l7rule_v2" "it" {
  l7policy_id  = openstack_lb_l7policy_v2.it.id
  type         = var.edited ? "PATH" : "HEADER"
  key          = var.edited ? null : "X-Api"
  compare_type = "STARTS_WITH"
  value        = "/api"
  invert       = var.edited
}

resource "openstack_lb_flavorprofile_v2" "it" {
  provider      = openstack.admin
  name          = local.name
  provider_name = "amphora"
  # Upstream plans a change for ever if this has spaces.
  flavor_data = "{\"loadbalancer_topology\":${var.edited ? " " : ""}\"SINGLE\"}"
}

resource "openstack_lb_flavor_v2" "it" {
  provider          = openstack.admin
  name              = local.name
  flavor_profile_id = openstack_lb_flavorprofile_v2.it.id
  enabled           = !var.edited
}

resource "openstack_lb_quota_v2" "it" {
  provider       = openstack.admin
  project_id     = var.project
  loadbalancer   = var.edited ? 7 : 5
  health_monitor = 9
  listener       = 20
  pool           = 20
  member         = 50
  l7_policy      = 20
  l7_rule        = 20
}

data "openstack_networking_network_v2" "outside" {
  name     = "public"
  external = true
}

data "openstack_networking_subnet_v2" "it" {
  network_id = openstack_networking_subnet_v2.it.network_id
  tags       = ["b"]
}

data "openstack_networking_router_v2" "it" {
  name = openstack_networking_router_v2.it.name
}

data "openstack_networking_port_v2" "it" {
  fixed_ip = openstack_networking_port_v2.it.all_fixed_ips[0]
}

data "openstack_networking_floatingip_v2" "it" {
  address = openstack_networking_floatingip_associate_v2.it.floating_ip
}

data "openstack_networking_secgroup_v2" "it" {
  secgroup_id = openstack_networking_secgroup_v2.it.id
}

data "openstack_lb_loadbalancer_v2" "it" {
  name = openstack_lb_loadbalancer_v2.it.name
}

output "found" {
  value = {
    networking_subnet     = data.openstack_networking_subnet_v2.it.id
    networking_router     = data.openstack_networking_router_v2.it.id
    networking_port       = data.openstack_networking_port_v2.it.id
    networking_floatingip = data.openstack_networking_floatingip_v2.it.id
    networking_secgroup   = data.openstack_networking_secgroup_v2.it.id
    lb_loadbalancer       = data.openstack_lb_loadbalancer_v2.it.id
  }
}
