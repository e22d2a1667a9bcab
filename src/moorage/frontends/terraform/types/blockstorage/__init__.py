"""The types of Cinder."""

from moorage.frontends.terraform.types.blockstorage.resources import RESOURCES
from moorage.frontends.terraform.types.blockstorage.sources import SOURCES

__all__ = ["RESOURCES", "SOURCES"]
