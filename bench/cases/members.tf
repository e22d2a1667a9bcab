variable "subnet_id" { type = string }
variable "members" { default = 0 }
variable "listed" { default = 0 }

resource "openstack_lb_loadbalancer_v2" "web" {
  name          = "web"
  vip_subnet_id = var.subnet_id
}

resource "openstack_lb_listener_v2" "web" {
  loadbalancer_id = openstack_lb_loadbalancer_v2.web.id
  protocol        = "TCP"
  protocol_port   = 80
}

resource "openstack_lb_pool_v2" "web" {
  listener_id = openstack_lb_listener_v2.web.id
  protocol    = "TCP"
  lb_method   = "ROUND_ROBIN"
}

resource "openstack_lb_member_v2" "node" {
  count         = var.members
  name          = "node-${count.index}"
  pool_id       = openstack_lb_pool_v2.web.id
  subnet_id     = var.subnet_id
  address       = cidrhost("127.32.0.0/16", 100 + count.index)
  protocol_port = 30080
}

resource "openstack_lb_members_v2" "all" {
  count   = min(1, var.listed)
  pool_id = openstack_lb_pool_v2.web.id

  dynamic "member" {
    for_each = range(var.listed)
    content {
      name          = "node-${member.value}"
      subnet_id     = var.subnet_id
      address       = "127.32.0.${100 + member.value}"
      protocol_port = 30080
    }
  }
}
