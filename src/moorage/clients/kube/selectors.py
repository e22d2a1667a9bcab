"""Kubernetes's label selector."""

from collections.abc import Mapping

from msgspec import field

from moorage.clients.kube.objects import Model


class Requirement(Model, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class LabelSelector(Model, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Requirement, ...] = ()

    def selects(self, labels: Mapping[str, str]) -> bool:
        """An operator that we do not know selects nothing."""
        return self.match_labels.items() <= labels.items() and all(
            {
                "In": labels.get(each.key) in each.values,
                "NotIn": labels.get(each.key) not in each.values,
                "Exists": each.key in labels,
                "DoesNotExist": each.key not in labels,
            }.get(each.operator, False)
            for each in self.match_expressions
        )
