"""The types of Glance."""

from moorage.frontends.terraform.types.images.resources import RESOURCES
from moorage.frontends.terraform.types.images.sources import SOURCES

__all__ = ["RESOURCES", "SOURCES"]
