"""The page of reasons."""

from moorage.model.reasons import Group, Reason

OPENING = """\
# Troubleshooting

An owner that is not ready always has a reason, which is one word from this page.

```
moorage status --problems       # each owner that is not served, why, and since when
kubectl describe service web    # its Events, and the condition moorage/Ready
moorage doctor                  # credentials, roles, catalog, networks, quota
```

The log has each write with its owner, its reason and the `request_id` by which the cloud's operator can find it.
"""
# For each group: its title, what its reasons have in common, and the heading of the remedies.
SECTIONS = {
    Group.WAITING: (
        "Waiting",
        "Time alone is expected to help. Other owners are not held up.",
        "If it lasts",
    ),
    Group.BLOCKED: (
        "Blocked",
        "Somebody has to act. The owner is tried again all the same, so nothing needs a restart after the remedy.",
        "Remedy",
    ),
    Group.EVENT: (
        "Warning Events",
        "These carry a reason from above at the start of their message.",
        "Remedy",
    ),
    Group.NOTICE: (
        "Notices",
        "These are Warning Events too, and do not keep an owner from being ready. `plan` and `status` show them.",
        "Remedy",
    ),
    Group.SERVING: (
        "Not served",
        "The cloud is as the owner asks, and requests fail all the same, or soon will. `status` and the "
        "[alerts](monitoring.md) show these.",
        "Remedy",
    ),
    Group.COMMAND: ("From commands", "Only commands and the Terraform provider give these.", "Remedy"),
}


def row(reason):
    more = f" [More]({reason.manual})" if reason.manual else ""
    return f"| `{reason}` | {reason.meaning} | {reason.remedy}{more} |\n"


def page():
    text = OPENING
    for group in Group:
        title, common, heading = SECTIONS[group]
        text += f"\n## {title}\n\n{common}\n\n| Reason | Meaning | {heading} |\n|---|---|---|\n"
        text += "".join(row(each) for each in sorted(Reason, key=str.lower) if each.group is group)
    return text
