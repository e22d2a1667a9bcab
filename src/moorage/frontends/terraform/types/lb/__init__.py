"""The types of Octavia."""

from moorage.frontends.terraform.types.lb.resources import RESOURCES
from moorage.frontends.terraform.types.lb.sources import SOURCES

__all__ = ["RESOURCES", "SOURCES"]
