"""The types of Neutron."""

from moorage.frontends.terraform.types.networking import entries, extensions, resources
from moorage.frontends.terraform.types.networking.sources import SOURCES

__all__ = ["RESOURCES", "SOURCES"]

RESOURCES = (*resources.RESOURCES, *entries.RESOURCES, *extensions.RESOURCES)
