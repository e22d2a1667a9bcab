"""The types of Nova."""

from moorage.frontends.terraform.types.compute.resources import RESOURCES
from moorage.frontends.terraform.types.compute.sources import SOURCES

__all__ = ["RESOURCES", "SOURCES"]
