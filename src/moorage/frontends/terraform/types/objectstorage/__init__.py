"""The resources of Swift."""

from moorage.frontends.terraform.types.objectstorage import account, container, objects

RESOURCES = (account.ACCOUNT, container.CONTAINER, objects.OBJECT, objects.TEMPORARY_URL)
