"""One HTTPS server with all that the sandbox's machines download, since they have no way out."""

from moorage.sandbox.mirror.build import contents
from moorage.sandbox.mirror.running import flags, start, url

__all__ = ["contents", "flags", "start", "url"]
