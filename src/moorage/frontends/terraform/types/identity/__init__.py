"""The types of Keystone."""

from moorage.frontends.terraform.types.identity.resources import RESOURCES
from moorage.frontends.terraform.types.identity.sources import SOURCES

__all__ = ["RESOURCES", "SOURCES"]
