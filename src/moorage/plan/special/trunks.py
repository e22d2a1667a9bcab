"""Trunks, whose subports go with them: software on the server made those, and has gone with the server."""

from moorage.model.kind import Row
from moorage.model.kinds.neutron import PORT
from moorage.plan import ownership
from moorage.plan.draft import Draft
from moorage.plan.hooks import Hooks


class TrunkHooks(Hooks):
    def free(self, draft: Draft, key: str, row: Row) -> bool:
        """Marks the subports, which makes them ports that are ours and not wanted.

        Neutron deletes none while the trunk has it, and afterwards nothing else would show whose it was.
        """
        free = True
        for each in row.get("sub_ports") or ():
            port, port_key = draft.snapshot.get(PORT, each["port_id"]), f"subport {each['port_id']}"
            if not isinstance(port, dict) or not ownership.in_project(draft, port):
                continue
            if ownership.is_ours(draft, port, port_key):
                ownership.remember(draft, PORT, port_key, port)
            elif not port["marks"]:
                step = ownership.marking(
                    PORT, port_key, port, draft.owner.mark(port_key), "it goes with its trunk"
                )
                assert step
                draft.add(step)
                free = False
        return free
