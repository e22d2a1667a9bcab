"""`create` and `update` succeed only when the cluster works, and otherwise say why."""

import pytest

from moorage.frontends.cluster.bootstrap import userdata
from moorage.frontends.cluster.kube import logs
from moorage.frontends.cluster.state.pki import Keys
from moorage.support.errors import UserError
from tests.fakes.cloud import faults
from tests.harness.cluster.script import bash, boot
from tests.harness.cluster.site import Site, running

TOKEN = "abcdef.0123456789abcdef"


def console(site, key, text):
    """Whichever server gets this place will have this log, and never join."""
    site.guests.unbootable.add(key)

    def write(call):
        if key in site.servers():
            site.servers()[key].private["console"] = text

    site.cloud.before.append(write)


async def failure(command):
    with pytest.raises(UserError) as raised:
        await command
    return str(raised.value)


@pytest.mark.parametrize("flags", [{"node_count": 0}, {"networking": "kubenet", "control_plane_count": 3}])
async def test_it_ends_when_every_node_is_initialised(tmp_path, flags):
    site = Site(tmp_path)
    await site.create(wait=600, **flags)
    assert [node["spec"].get("taints") for node in site.guests.nodes().values()] == [None] * len(
        site.servers()
    )
    assert "the cloud controller and DNS run" in site.output


async def test_with_the_users_own_cni_it_ends_before_the_nodes_are_ready_and_says_so(tmp_path):
    site = Site(tmp_path)
    await site.create(wait=600, networking="cni")
    assert "once you have installed a CNI" in site.output
    site.guests.has_cni = True
    await site.update(wait=600)
    assert "are Ready and initialised" in site.output


@pytest.mark.parametrize(
    ("key", "cause"), [("control-plane-1", "refused"), ("nodes-2", "not yet registered")]
)
async def test_a_server_that_never_joins_is_shown_with_its_console(tmp_path, key, cause):
    site = Site(tmp_path)
    console(site, key, "early\n" * 300 + f"joining with {TOKEN} \u202e\n")
    message = await failure(site.create(wait=600, node_count=2))
    assert cause in message and f"console log of {site.node_name(key)}:\n" in message
    assert message.endswith("  early\n  joining with *** \\u202e") and message.count("early") < 30


async def test_a_console_that_cannot_be_read_hides_no_cause(tmp_path):
    site = Site(tmp_path)
    console(site, "nodes-1", "")
    site.cloud.inject(faults.error(403, "Policy forbids it."), "POST", "compute", "/action$", times=None)
    message = await failure(site.create(wait=600))
    assert "nodes-1-a-example-com is not yet registered" in message and "cannot be read" in message


@pytest.fixture
def last_words(tmp_path):
    """What the real script prints when a step fails."""
    script = "prepare_kernel() { :; }; install_packages() { retry 2 false; }; install_kubernetes() { echo on; }; main"
    result = bash(tmp_path, userdata.for_node(boot(), ""), script)
    assert (result.returncode, result.stdout) == (1, "")
    return "".join(f"[ 12.3] cloud-init[7]: {line}\r\n" for line in result.stderr.splitlines())


@pytest.mark.parametrize(
    ("key", "change"), [("nodes-9", {"node_count": 9}), ("control-plane-2", {"control_plane_count": 3})]
)
async def test_a_script_that_has_failed_for_good_ends_the_wait_at_once(tmp_path, last_words, key, change):
    site = await running(tmp_path)
    console(site, key, last_words + "SSH host keys\n" * 40)
    start = site.clock.now()
    message = await failure(site.update(wait=800, **change))
    assert message.startswith(f"{site.node_name(key)} has failed to become a Node")
    assert message.endswith("in install_packages") and site.clock.now() - start < 120


async def test_a_node_that_is_not_ready_fails_an_update_with_its_kubelets_reason(tmp_path):
    site = await running(tmp_path)
    site.guests.unready[site.node_name("nodes-1")] = "PLEG is not healthy"
    assert "nodes-1-a-example-com is not Ready: PLEG" in await failure(site.update(wait=60))


async def test_a_server_that_is_shut_off_fails_an_update_at_once_and_is_left(tmp_path):
    site = await running(tmp_path)
    site.cloud.force("server", site.servers()["nodes-1"]["id"], "SHUTOFF")
    start = site.clock.now()
    assert "nodes-1-a-example-com is not running (SHUTOFF)" in await failure(site.update(wait=800))
    assert (site.clock.now() - start < 60, site.cloud.writes()) == (True, [])


def waiting(name, reason, message=""):
    return {"name": name, "state": {"waiting": {"reason": reason, "message": message}}}


@pytest.mark.parametrize(
    ("program", "status", "log", "expected"),
    [
        (
            "moorage",
            {
                "initContainerStatuses": [waiting("install", "CrashLoopBackOff")],
                "containerStatuses": [waiting("moorage", "PodInitializing")],
            },
            "pip has failed",
            r"(?s)controller on control-plane-1.* install waits: CrashLoopBackOff.*\n  pip has failed$",
        ),
        (
            "moorage",
            {"containerStatuses": [waiting("moorage", "ImagePullBackOff", "no such \x1b[2J image")]},
            None,
            r"ImagePullBackOff no such \\x1b\[2J image. Running the command again carries on from here$",
        ),
        (
            "coredns",
            {"containerStatuses": [{"name": "coredns", "state": {"terminated": {"exitCode": 1}}}]},
            "Loop detected",
            r"(?s)DNS Pod kube-system/coredns .* ended with code 1.*\n  Loop detected",
        ),
    ],
    ids=["pip", "image", "dns"],
)
async def test_a_pod_that_does_not_run_is_shown_with_its_reason_and_log(
    tmp_path, program, status, log, expected
):
    site = Site(tmp_path)
    site.guests.broken[program] = status, log
    with pytest.raises(UserError, match=expected):
        await site.create(wait=300)


async def test_ready_nodes_are_not_enough_while_the_controller_has_not_done_its_work(tmp_path):
    site = Site(tmp_path)
    site.guests.idle = True
    message = await failure(site.create(wait=300, networking="kubenet"))
    assert "not initialised by the cloud controller" in message and message.endswith("\n  started")
    site.guests.idle = False
    await site.update(wait=300)
    site.guests.idle = True
    assert "is without a Pod network" in await failure(site.update(wait=60))


def test_an_excerpt_has_no_secret_and_keeps_digests():
    key = Keys.new(0).ca.private
    digest = "sha256:" + "0123456789abcdef" * 4
    text = f'{key.splitlines()[1]}\n{key}\x1b[1mknown\x1b[0m --token={TOKEN} {digest}\nsecret = "x"\nBearer y'
    assert logs.excerpt(text, ["known", ""]).split("\n") == [
        *["  ***"] * 2,
        f"  *** --token=*** {digest}",
        "  secret***",
        "  Bearer ***",
    ]
