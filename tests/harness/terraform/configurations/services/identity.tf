# Keystone, Designate, Barbican and Swift.
resource "openstack_identity_project_v3" "it" {
  provider    = openstack.admin
  name        = local.name
  description = local.note
  tags        = local.tags
}

resource "openstack_identity_user_v3" "it" {
  provider = openstack.admin
  name     = local.name
  password = "pass-${local.size}"
  extra    = local.map
}

resource "openstack_identity_group_v3" "it" {
  provider = openstack.admin
  name     = local.name
}

resource "openstack_identity_user_membership_v3" "it" {
  provider = openstack.admin
  user_id  = openstack_identity_user_v3.it.id
  group_id = openstack_identity_group_v3.it.id
}

resource "openstack_identity_role_v3" "it" {
  provider = openstack.admin
  name     = local.name
}

resource "openstack_identity_role_assignment_v3" "it" {
  provider   = openstack.admin
  role_id    = openstack_identity_role_v3.it.id
  project_id = openstack_identity_project_v3.it.id
  user_id    = openstack_identity_user_v3.it.id
}

resource "openstack_identity_inherit_role_assignment_v3" "it" {
  provider   = openstack.admin
  role_id    = openstack_identity_role_v3.it.id
  project_id = openstack_identity_project_v3.it.id
  group_id   = openstack_identity_group_v3.it.id
}

resource "openstack_identity_service_v3" "it" {
  provider = openstack.admin
  name     = local.name
  type     = var.project
}

resource "openstack_identity_endpoint_v3" "it" {
  provider        = openstack.admin
  service_id      = openstack_identity_service_v3.it.id
  endpoint_region = "RegionOne"
  url             = "http://127.0.0.1:9/v${local.size}"
}

resource "openstack_identity_registered_limit_v3" "it" {
  provider      = openstack.admin
  service_id    = openstack_identity_service_v3.it.id
  resource_name = "things"
  default_limit = 10
}

resource "openstack_identity_registered_limit_v3" "unused" {
  provider      = openstack.admin
  service_id    = openstack_identity_service_v3.it.id
  resource_name = "others"
  default_limit = local.size
}

resource "openstack_identity_limit_v3" "it" {
  provider       = openstack.admin
  service_id     = openstack_identity_service_v3.it.id
  project_id     = openstack_identity_project_v3.it.id
  resource_name  = openstack_identity_registered_limit_v3.it.resource_name
  resource_limit = local.size
}

resource "openstack_identity_application_credential_v3" "it" {
  name  = "robot"
  roles = ["member"]
  access_rules {
    service = "compute"
    method  = "GET"
    path    = "/v2.1/servers"
  }
}

resource "openstack_identity_ec2_credential_v3" "it" {

}

resource "openstack_dns_quota_v2" "it" {
  provider   = openstack.admin
  project_id = var.project
  zones      = 50 + local.size
}

resource "openstack_dns_zone_v2" "it" {
  name        = "${var.project}.test."
  email       = "dns@example.org"
  description = local.note
  ttl         = 300 * local.size
}

resource "openstack_dns_recordset_v2" "it" {
  zone_id = openstack_dns_zone_v2.it.id
  name    = "www.${var.project}.test."
  type    = "A"
  records = ["192.0.2.9", "192.0.2.${local.size}"]
}

resource "openstack_dns_zone_share_v2" "it" {
  zone_id           = openstack_dns_zone_v2.it.id
  target_project_id = var.other_project
}

resource "openstack_dns_transfer_request_v2" "it" {
  zone_id     = openstack_dns_zone_v2.it.id
  description = local.name
}

resource "openstack_dns_zone_v2" "moved" {
  name  = "moved-${var.project}.test."
  email = "dns@example.org"
}

resource "openstack_dns_transfer_request_v2" "moved" {
  zone_id = openstack_dns_zone_v2.moved.id
}

resource "openstack_dns_transfer_accept_v2" "it" {
  zone_transfer_request_id = openstack_dns_transfer_request_v2.moved.id
  key                      = openstack_dns_transfer_request_v2.moved.key
}

resource "openstack_keymanager_secret_v1" "it" {
  name                 = "password"
  payload              = "caf\u00e9"
  payload_content_type = "text/plain"
  metadata             = local.map
  acl {
    read {
      users = local.tags
    }
  }
}

resource "openstack_keymanager_container_v1" "it" {
  name = "bundle"
  type = "generic"
  secret_refs {
    name       = local.name
    secret_ref = openstack_keymanager_secret_v1.it.secret_ref
  }
}

resource "openstack_keymanager_order_v1" "it" {
  type = "key"
  meta {
    algorithm  = "aes"
    bit_length = 256
    mode       = "cbc"
  }
}

resource "openstack_objectstorage_account_v1" "it" {
  metadata = local.map
}

resource "openstack_objectstorage_container_v1" "it" {
  name           = "caf\u00e9 & co?"
  container_read = var.edited ? ".r:*" : null
  metadata       = local.map
  force_destroy  = true
}

resource "openstack_objectstorage_object_v1" "it" {
  container_name = openstack_objectstorage_container_v1.it.name
  name           = "a/b c#d"
  content        = local.name
}

resource "openstack_objectstorage_tempurl_v1" "it" {
  container = openstack_objectstorage_object_v1.it.container_name
  object    = openstack_objectstorage_object_v1.it.name
  key       = "sesame"
  digest    = "sha256"
  ttl       = 3600
}

data "openstack_identity_auth_scope_v3" "it" {
  name = "own"
}

data "openstack_identity_project_v3" "it" {
  provider = openstack.admin
  name     = openstack_identity_project_v3.it.name
}

data "openstack_identity_project_ids_v3" "it" {
  provider   = openstack.admin
  name_regex = "^${openstack_identity_project_v3.it.name}$"
}

data "openstack_identity_user_v3" "it" {
  provider = openstack.admin
  name     = openstack_identity_user_v3.it.name
}

data "openstack_identity_group_v3" "it" {
  provider = openstack.admin
  name     = openstack_identity_group_v3.it.name
}

data "openstack_identity_role_v3" "it" {
  provider = openstack.admin
  name     = openstack_identity_role_v3.it.name
}

data "openstack_identity_service_v3" "it" {
  provider = openstack.admin
  name     = openstack_identity_service_v3.it.name
}

data "openstack_identity_endpoint_v3" "it" {
  provider   = openstack.admin
  service_id = openstack_identity_endpoint_v3.it.service_id
}

data "openstack_dns_zone_v2" "it" {
  name = openstack_dns_zone_v2.it.name
}

data "openstack_dns_zone_share_v2" "it" {
  zone_id = openstack_dns_zone_share_v2.it.zone_id
}

data "openstack_keymanager_secret_v1" "it" {
  name = openstack_keymanager_secret_v1.it.name
}

data "openstack_keymanager_container_v1" "it" {
  name = openstack_keymanager_container_v1.it.name
}

output "pairs" {
  sensitive = true
  value = {
    scope     = [data.openstack_identity_auth_scope_v3.it.project_id, var.project]
    project   = [data.openstack_identity_project_v3.it.tags, local.tags]
    projects  = [data.openstack_identity_project_ids_v3.it.ids, [openstack_identity_project_v3.it.id]]
    user      = [data.openstack_identity_user_v3.it.id, openstack_identity_user_v3.it.id]
    group     = [data.openstack_identity_group_v3.it.id, openstack_identity_group_v3.it.id]
    role      = [data.openstack_identity_role_v3.it.id, openstack_identity_role_v3.it.id]
    service   = [data.openstack_identity_service_v3.it.type, var.project]
    endpoint  = [data.openstack_identity_endpoint_v3.it.url, "http://127.0.0.1:9/v${local.size}"]
    zone      = [data.openstack_dns_zone_v2.it.ttl, 300 * local.size]
    share     = [data.openstack_dns_zone_share_v2.it.target_project_id, var.other_project]
    payload   = [data.openstack_keymanager_secret_v1.it.payload, "caf\u00e9"]
    metadata  = [data.openstack_keymanager_secret_v1.it.metadata, local.map]
    container = [data.openstack_keymanager_container_v1.it.secret_refs[*].name, [local.name]]
    object    = [openstack_objectstorage_object_v1.it.etag, md5(local.name)]
  }
}
