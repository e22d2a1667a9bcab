# Goes with each of the other files. `edited` changes all that can be changed in place.
# Their output `pairs` has, for each thing checked, what was found and what is right.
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
variable "other_project" {}
variable "network" {}
variable "subnet" {}

variable "edited" {
  default = false
}

locals {
  name = "${var.project}-${var.edited ? "second" : "first"}"
  note = var.edited ? null : "caf\u00e9 & \"co\""
  tags = var.edited ? ["b", "c"] : ["a", "b"]
  map  = var.edited ? { b = "2", c = "3" } : { a = "1", b = "1" }
  size = var.edited ? 2 : 1
}
