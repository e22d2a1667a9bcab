"""The driver for a caller that plans for itself, as Terraform does: it hands in Steps, and gets rows back.

Its resources carry no marks and have no ledger. What makes a create safe here is its key, and what keeps one
from leaking is that the caller learns every id, however the operation ends.

`operation` is what the caller uses. It sends through `changes` and `batches`, finds what an unanswered create
has made through `recovery`, also if an earlier process sent it, and reads through `waits`.
"""

from moorage.engine.direct.operation import Direct, Operation
from moorage.engine.direct.recovery import Attempt

__all__ = ["Attempt", "Direct", "Operation"]
