"""The model over HTTP, with clients that know nothing of it."""

import json
import subprocess
import sys
import urllib.request

import pytest
from keystoneauth1 import exceptions, identity, session

pytestmark = pytest.mark.sockets


@pytest.mark.parametrize("profile", ["amphora", "gateway"])
def test_another_client_can_use_the_model_as_a_process_and_a_test_can_steer_it(profile, pytestconfig):
    command = [sys.executable, "-m", "tests.fakes.cloud", "--tied", "--latency=0", f"--profile={profile}"]
    with subprocess.Popen(
        command, cwd=pytestconfig.rootpath, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        demo = json.loads(process.stdout.readline())
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def control(name, **arguments):
            with opener.open(f"{demo['control']}/{name}", json.dumps(arguments).encode()) as reply:
                return json.load(reply)

        client = session.Session(identity.v3.Password(**demo["auth"]))
        client.session.trust_env = False
        url = (
            client.get_endpoint(service_type="load-balancer").removesuffix("/v2.0")
            + "/v2.0/lbaas/loadbalancers"
        )
        control("inject", fault="reset", arguments={"after": True}, method="POST", service="load-balancer")
        with pytest.raises(exceptions.ConnectFailure):
            client.post(url, json={"loadbalancer": {"vip_subnet_id": demo["subnet_id"]}})
        control("settle")
        assert [row["provisioning_status"] for row in client.get(url).json()["loadbalancers"]] == ["ACTIVE"]
        counts = control("counts")
        assert (counts["writes"], counts["cycles"], counts["errors"]) == (1, 1, [])
    assert process.returncode == 0
