# Nova, Cinder and Glance.
resource "openstack_images_image_v2" "it" {
  name             = local.name
  local_file_path  = "common.tf"
  container_format = "bare"
  disk_format      = "raw"
  visibility       = "shared"
  tags             = local.tags
  properties       = local.map
}

resource "openstack_images_image_access_v2" "it" {
  image_id  = openstack_images_image_v2.it.id
  member_id = var.other_project
}

resource "openstack_images_image_access_accept_v2" "it" {
  provider  = openstack.admin
  image_id  = openstack_images_image_access_v2.it.image_id
  member_id = var.other_project
  status    = var.edited ? "pending" : "accepted"
}

resource "openstack_compute_flavor_v2" "it" {
  provider    = openstack.admin
  name        = var.project
  description = local.note
  ram         = 256
  vcpus       = 1
  disk        = 1
  extra_specs = var.edited ? { "a:b" = "2" } : { "a:c" = "1" }
}

resource "openstack_compute_flavor_access_v2" "it" {
  provider  = openstack.admin
  flavor_id = openstack_compute_flavor_v2.it.id
  tenant_id = var.project
}

resource "openstack_compute_aggregate_v2" "it" {
  provider = openstack.admin
  name     = local.name
  metadata = local.map
}

resource "openstack_compute_quotaset_v2" "it" {
  provider   = openstack.admin
  project_id = var.project
  key_pairs  = 50 + local.size
}

resource "openstack_compute_keypair_v2" "it" {
  name = "a key"
}

resource "openstack_compute_servergroup_v2" "it" {
  name     = "spread"
  policies = ["anti-affinity"]
  rules {
    max_server_per_host = 3
  }
}

resource "openstack_compute_instance_v2" "it" {
  name        = local.name
  image_id    = var.edited ? openstack_images_image_v2.it.id : data.openstack_images_image_v2.blank.id
  flavor_id   = var.edited ? openstack_compute_flavor_v2.larger.id : openstack_compute_flavor_access_v2.it.flavor_id
  key_pair    = openstack_compute_keypair_v2.it.name
  user_data   = "#cloud-config\n"
  metadata    = local.map
  tags        = local.tags
  power_state = var.edited ? "shutoff" : "active"
  network {
    uuid = var.network
  }
  scheduler_hints {
    group = openstack_compute_servergroup_v2.it.id
  }
}

resource "openstack_compute_flavor_v2" "larger" {
  provider  = openstack.admin
  name      = "${var.project}-larger"
  ram       = 512
  vcpus     = 1
  disk      = 2
  is_public = true
}

resource "openstack_compute_instance_v2" "on_volume" {
  name        = "on a volume"
  flavor_name = "small"
  network {
    uuid = var.network
  }
  block_device {
    uuid                  = data.openstack_images_image_v2.blank.id
    source_type           = "image"
    destination_type      = "volume"
    volume_size           = 1
    delete_on_termination = true
  }
}

resource "openstack_compute_instance_v2" "plain" {
  name         = "plain"
  image_name   = "blank"
  flavor_name  = "small"
  network_mode = "none"
}

resource "openstack_compute_interface_attach_v2" "it" {
  instance_id = openstack_compute_instance_v2.plain.id
  network_id  = var.network
}

resource "openstack_blockstorage_volume_type_v3" "it" {
  provider    = openstack.admin
  name        = var.project
  description = local.name
  extra_specs = var.edited ? { "a:b" = "2" } : { "a:c" = "1" }
}

resource "openstack_blockstorage_volume_type_access_v3" "it" {
  provider       = openstack.admin
  volume_type_id = openstack_blockstorage_volume_type_v3.it.id
  project_id     = var.project
}

resource "openstack_blockstorage_qos_v3" "it" {
  provider = openstack.admin
  name     = var.project
  specs    = local.map
}

resource "openstack_blockstorage_qos_association_v3" "it" {
  provider       = openstack.admin
  qos_id         = openstack_blockstorage_qos_v3.it.id
  volume_type_id = openstack_blockstorage_volume_type_v3.it.id
}

resource "openstack_blockstorage_quotaset_v3" "it" {
  provider   = openstack.admin
  project_id = var.project
  snapshots  = 50 + local.size
}

resource "openstack_blockstorage_volume_v3" "it" {
  name                 = local.name
  description          = local.note
  size                 = local.size
  metadata             = local.map
  enable_online_resize = true
}

resource "openstack_compute_volume_attach_v2" "it" {
  instance_id = openstack_compute_instance_v2.plain.id
  volume_id   = openstack_blockstorage_volume_v3.it.id
  tag         = "data"
}

resource "openstack_blockstorage_volume_v3" "exported" {
  size = 1
}

resource "openstack_blockstorage_volume_attach_v3" "it" {
  provider  = openstack.admin
  volume_id = openstack_blockstorage_volume_v3.exported.id
  host_name = "elsewhere"
  device    = "auto"
}

data "openstack_images_image_v2" "blank" {
  name = "blank"
}

data "openstack_images_image_ids_v2" "it" {
  name_regex = "^${openstack_images_image_v2.it.name}$"
  tags       = ["b"]
}

data "openstack_compute_instance_v2" "it" {
  id = openstack_compute_instance_v2.it.id
}

data "openstack_compute_flavor_v2" "it" {
  provider = openstack.admin
  name     = openstack_compute_flavor_v2.it.name
}

data "openstack_compute_keypair_v2" "it" {
  name = openstack_compute_keypair_v2.it.name
}

data "openstack_compute_servergroup_v2" "it" {
  name = openstack_compute_servergroup_v2.it.name
}

data "openstack_compute_aggregate_v2" "it" {
  provider = openstack.admin
  name     = openstack_compute_aggregate_v2.it.name
}

data "openstack_compute_hypervisor_v2" "it" {
  provider = openstack.admin

}

data "openstack_compute_availability_zones_v2" "it" {

}

data "openstack_compute_quotaset_v2" "it" {
  project_id = openstack_compute_quotaset_v2.it.project_id
}

data "openstack_compute_limits_v2" "it" {
  project_id = openstack_compute_quotaset_v2.it.project_id
}

data "openstack_blockstorage_volume_v3" "it" {
  name = openstack_blockstorage_volume_v3.it.name
}

data "openstack_blockstorage_availability_zones_v3" "it" {

}

data "openstack_blockstorage_quotaset_v3" "it" {
  project_id = openstack_blockstorage_quotaset_v3.it.project_id
}

output "pairs" {
  sensitive = true
  value = {
    images       = [data.openstack_images_image_ids_v2.it.ids, [openstack_images_image_v2.it.id]]
    checksum     = [openstack_images_image_v2.it.checksum, filemd5("common.tf")]
    server       = [data.openstack_compute_instance_v2.it.name, local.name]
    power        = [data.openstack_compute_instance_v2.it.power_state, var.edited ? "shutoff" : "active"]
    flavor       = [data.openstack_compute_flavor_v2.it.extra_specs, openstack_compute_flavor_v2.it.extra_specs]
    key          = [data.openstack_compute_keypair_v2.it.public_key, openstack_compute_keypair_v2.it.public_key]
    group        = [data.openstack_compute_servergroup_v2.it.rules[0].max_server_per_host, 3]
    aggregate    = [data.openstack_compute_aggregate_v2.it.metadata, local.map]
    hypervisor   = [data.openstack_compute_hypervisor_v2.it.type, "fake"]
    zones        = [data.openstack_compute_availability_zones_v2.it.names, ["nova"]]
    quota        = [data.openstack_compute_quotaset_v2.it.key_pairs, 50 + local.size]
    limits       = [data.openstack_compute_limits_v2.it.max_total_keypairs, 50 + local.size]
    volume       = [data.openstack_blockstorage_volume_v3.it.size, local.size]
    volume_zones = [data.openstack_blockstorage_availability_zones_v3.it.names, ["nova"]]
    volume_quota = [data.openstack_blockstorage_quotaset_v3.it.snapshots, 50 + local.size]
  }
}
