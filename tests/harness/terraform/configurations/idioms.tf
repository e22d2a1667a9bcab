# How modules write servers: empty values for "not set", ids where names are expected, and values known only later.
terraform {
  required_providers {
    openstack = { source = "moorage/moorage" }
  }
}

variable "network" {}
variable "network_name" {}

data "openstack_images_image_v2" "it" {
  name        = "blank"
  most_recent = true
  properties  = {}
}

data "openstack_compute_flavor_v2" "it" {
  name = "small"
}

resource "openstack_networking_secgroup_v2" "it" {
  name = "nodes"
}

resource "openstack_networking_port_v2" "it" {
  count              = 2
  network_id         = var.network
  security_group_ids = [openstack_networking_secgroup_v2.it.id]
}

resource "openstack_blockstorage_volume_v3" "root" {
  size              = 10
  image_id          = data.openstack_images_image_v2.it.id
  volume_type       = ""
  availability_zone = ""
  metadata          = {}
}

resource "openstack_compute_instance_v2" "empty" {
  name              = "empty"
  image_name        = "blank"
  image_id          = ""
  flavor_id         = data.openstack_compute_flavor_v2.it.id
  key_pair          = ""
  user_data         = ""
  availability_zone = ""
  config_drive      = "false"
  security_groups   = []
  metadata          = {}
  tags              = []
  network {
    name        = var.network_name
    fixed_ip_v4 = ""
  }
  scheduler_hints {
    group = ""
  }
}

resource "openstack_compute_instance_v2" "late" {
  name            = "late"
  image_id        = data.openstack_images_image_v2.it.id
  flavor_name     = "small"
  user_data       = base64gzip("#cloud-config\n# ${openstack_networking_port_v2.it[0].all_fixed_ips[0]}")
  security_groups = [openstack_networking_secgroup_v2.it.id]
  metadata        = { port = openstack_networking_port_v2.it[0].id, count = 3, none = "" }
  dynamic "network" {
    for_each = openstack_networking_port_v2.it[*].id
    content {
      port           = network.value
      access_network = network.key == 1
    }
  }
  block_device {
    uuid                  = data.openstack_images_image_v2.it.id
    source_type           = "image"
    destination_type      = "local"
    boot_index            = 0
    delete_on_termination = true
  }
  block_device {
    source_type           = "blank"
    destination_type      = "volume"
    volume_size           = 1
    boot_index            = -1
    delete_on_termination = true
  }
}

resource "openstack_compute_instance_v2" "on_volume" {
  name                = "on a volume"
  image_name          = "blank"
  flavor_name         = "small"
  security_groups     = ["default", openstack_networking_secgroup_v2.it.name]
  stop_before_destroy = true
  block_device {
    uuid             = openstack_blockstorage_volume_v3.root.id
    source_type      = "volume"
    destination_type = "volume"
    volume_type      = null
  }
  network {
    uuid = var.network
    port = null
  }
}

resource "openstack_compute_instance_v2" "bare" {
  name        = "no network is named"
  image_name  = "blank"
  flavor_name = "small"
}

output "access" {
  value = openstack_compute_instance_v2.late.access_ip_v4 == openstack_networking_port_v2.it[1].all_fixed_ips[0]
}

output "address" {
  value = openstack_compute_instance_v2.bare.network[0].fixed_ip_v4
}
