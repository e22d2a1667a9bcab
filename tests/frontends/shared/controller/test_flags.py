from pathlib import Path
from typing import Annotated

import pytest
from cyclopts import Parameter
from msgspec import structs

from moorage.cli import controller_flags
from moorage.frontends.shared.controller import flags
from moorage.frontends.shared.controller.options import Options
from moorage.support.errors import UserError


def parse(line):
    return flags.parse(line.split())


def test_no_flags_give_the_defaults():
    assert parse("") == Options()


def test_the_arguments_of_occms_chart_are_accepted_as_they_are():
    options = parse(
        "/bin/openstack-cloud-controller-manager --v=2 --cloud-config=/etc/config/cloud.conf "
        "--cluster-name=prod --cloud-provider=openstack --use-service-account-credentials=false "
        "--controllers=cloud-node,cloud-node-lifecycle,route,service --bind-address=127.0.0.1"
    )
    assert options == Options(
        v=2,
        cloud_config=Path("/etc/config/cloud.conf"),
        cluster_name="prod",
        bind_address="127.0.0.1",
        ignored=("cloud-provider", "use-service-account-credentials"),
    )


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        *((line, {"v": 2}) for line in ("-v 2", "-v2", "-v=2", "--v 2", "--v=1 --v=2")),
        ("--leader-elect=False", {"leader_elect": False}),
        ("--leader-elect=f --leader-elect", {}),
        ("--allocate_node_cidrs", {"allocate_node_cidrs": True}),
        ("--resync-period 1m30s", {"resync_period": 90}),
        ("--cluster-name=a=b", {"cluster_name": "a=b"}),
        ("--kubeconfig= --cloud-config= --cluster-id=", {}),
        ("--user-agent a,b --user-agent c", {"user_agent": ("a,b", "c")}),
        ("--profiling --feature-gates A=true -v 1", {"v": 1, "ignored": ("profiling", "feature-gates")}),
    ],
)
def test_values_are_read_as_go_reads_them(line, fields):
    assert parse(line) == structs.replace(Options(), **fields)


@pytest.mark.parametrize(
    ("line", "controllers"),
    [
        ("--controllers -node-route-controller,*", "service cloud-node cloud-node-lifecycle"),
        ("--controllers=service-lb-controller --controllers=ingress", "service ingress"),
        ("--controllers=route,-route,", "route"),
        ("--load-balancer-class=moorage", "service"),
        ("--load-balancer-class=moorage --controllers=*,cloud-node", "service cloud-node"),
    ],
)
def test_controllers_are_chosen_as_in_occm(line, controllers):
    assert parse(line).controllers == tuple(controllers.split())


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("--controllers=service,ingress,cluster-api", "cloud-controller-manager"),
        ("--controllers=ingress", "moorage-ingress"),
        ("--controllers=cluster-api", "controller-leader-election-capo"),
        ("--load-balancer-class=example.com/Edge_LB", "moorage-example-com-edge-lb-fd3bf7d3"),
        ("--load-balancer-class=edge --leader-elect-resource-name=mine", "mine"),
    ],
)
def test_the_lease_is_that_of_the_tool_being_replaced(line, name):
    assert parse(line).lease_name == name


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--cloud-confg=x", "unknown flag '--cloud-confg'; did you mean --cloud-config?"),
        ("-kubeconfig x", "did you mean --kubeconfig?"),
        ("--leader-elect false", "write --leader-elect=false"),
        ("cloud.conf", "unexpected argument 'cloud.conf'"),
        ("--cluster-id", "--cluster-id needs a value"),
        ("--cluster-id --leader-elect", "--cluster-id needs a value"),
        ("--resync-period 60", "must be a duration with a unit"),
        ("--resync-period 0", "must be from 10ms"),
        ("--secure-port 70000", "at most 65535"),
        ("--kube-api-qps nan", "must be a number"),
        ("--bind-address localhost", "must be an IP address"),
        ("--logging-format xml", "must be text or json"),
        ("--controllers services", "did you mean service?"),
        ("--controllers -route", "leaves nothing to run"),
        ("--leader-elect-lease-duration 10s", "shorter than --leader-elect-lease-duration"),
        ("--tls-cert-file x", "must be given together"),
    ],
)
def test_a_mistake_is_named(line, message):
    with pytest.raises(UserError) as caught:
        parse(line)
    assert message in str(caught.value)


def test_a_command_takes_its_own_flags_among_the_controllers(capsys):
    @controller_flags.operator()
    def command(arguments, *, output: Annotated[str, Parameter(alias="-o")] = "text", yes: bool = False):
        """Shows things."""
        return flags.parse(arguments), output, yes

    result = command("-v 2 -n a -o json --controllers -route,* --yes -n b", result_action="return_value")
    assert result == (parse("-v 2 --controllers=*,-route --namespace=b"), "json", True)
    command("--help", result_action="return_value")
    shown = capsys.readouterr().out
    assert all(each in shown for each in ("Shows things.", "--yes", "--kubeconfig"))
    assert "--resync-period" not in shown


def test_the_controllers_help_has_all_its_flags(capsys):
    controller_flags.controller(lambda arguments: None)("--help", result_action="return_value")
    assert "--resync-period DURATION  (default 60s)" in capsys.readouterr().out
