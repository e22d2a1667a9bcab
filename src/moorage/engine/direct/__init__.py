"""The engine for a caller that plans for itself, as Terraform does: it hands in Steps, and gets rows back.

Its resources carry no marks and have no ledger. What makes a create safe here is its natural key, and what
keeps one from leaking is that the caller learns every id, however the errand ends.
"""

from moorage.engine.direct.dispatch import Direct
from moorage.engine.direct.errand import Errand

__all__ = ["Direct", "Errand"]
