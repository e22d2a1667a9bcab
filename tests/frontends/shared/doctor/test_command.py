"""`moorage doctor` as a user runs it, against the sandbox."""

import json
import socket

import pytest

pytestmark = pytest.mark.sandbox


@pytest.fixture(scope="module")
def project(sandbox):
    made = sandbox.new_project()
    yield made
    made.release()


@pytest.fixture
def doctor(project, moorage, tmp_path):
    def run(extra, *flags):
        conf = tmp_path / "cloud.conf"
        conf.write_text(project.cloud_conf.read_text() + extra)
        process = moorage("doctor", "--cloud-config", conf, *flags)
        process.wait()
        assert "Traceback" not in process.output
        assert "hunter2" not in process.output and project.auth["password"] not in process.output
        return process

    return run


def problems(process):
    report = json.loads(process.stdout)
    assert (report["version"], report["healthy"], process.returncode) == (1, False, 1)
    return [
        f"{each['message']} {each['remedy']}" for each in report["findings"] if each["status"] == "problem"
    ]


def test_a_sound_project_passes_with_no_write(project, moorage):
    project.forget_calls()
    process = moorage("doctor", "--compute", env=project.environment())
    assert process.wait() == 0
    assert all(word in process.stdout for word in ("Octavia at", "Nova: instances", "No problems"))
    assert project.calls() and not [call for call in project.writes() if call.service != "keystone"]


def test_a_credential_without_reader_is_the_one_problem(project, doctor):
    auth = project.application_credential(reader=False)
    keys = "".join(f"{key.replace('_', '-')}={value}\n" for key, value in auth.items())
    [problem] = problems(doctor(f"[Global]\npassword=\n{keys}", "-o", "json"))
    assert "lacks the role reader" in problem


def test_a_missing_route_a_full_quota_and_an_unknown_provider_each_get_a_remedy(project, doctor):
    network = project.api.neutron.post("/networks", {"network": {"name": "island"}})["network"]
    body = {"network_id": network["id"], "cidr": "127.250.0.0/24", "ip_version": 4, "enable_dhcp": False}
    subnet = project.api.neutron.post("/subnets", {"subnet": body})["subnet"]
    project.admin.neutron.put(f"/quotas/{project.id}", {"quota": {"floatingip": 0}})
    project.admin.octavia.put(f"/quotas/{project.id}", {"quota": {"load_balancer": 0}})
    try:
        found = problems(
            doctor(f'lb-provider=f5\n[LoadBalancerClass "x"]\nsubnet-id={subnet["id"]}', "-o", "json")
        )
    finally:
        project.admin.neutron.put(f"/quotas/{project.id}", {"quota": {"floatingip": 10}})
        project.admin.octavia.put(f"/quotas/{project.id}", {"quota": {"load_balancer": -1}})
    expected = [
        "one of: amphora",
        f"add subnet ROUTER {subnet['id']}",
        "floatingip 0 of 0",
        "load_balancer 0 of 0",
    ]
    assert all(words in problem for words, problem in zip(expected, found, strict=True))


def test_a_misspelt_internal_network_is_a_problem_and_an_empty_name_is_none(doctor):
    names = '[Networking]\ninternal-network-name=""\ninternal-network-name=misspelt'
    [problem] = problems(doctor(names, "-o", "json"))
    assert "sees no network named 'misspelt'" in problem


def test_a_no_break_space_in_clouds_yaml_is_named_beside_the_failed_login(project, moorage, tmp_path):
    auth = {**project.auth, "auth_url": project.auth_url, "project_name": f"{project.name}\u00a0"}
    (path := tmp_path / "clouds.yaml").write_text(json.dumps({"clouds": {"a": {"auth": auth}}}))
    process = moorage("doctor", env={"OS_CLIENT_CONFIG_FILE": str(path), "OS_CLOUD": "a"})
    assert process.wait() == 1
    assert (
        "project_name holds an invisible character" in process.stdout and "PROBLEM  login" in process.stdout
    )


def test_a_wrong_password_gives_one_message(doctor):
    process = doctor("[Global]\npassword=hunter2")
    assert process.returncode == 1 and process.stdout.count("PROBLEM") == 1
    assert "check the user, the password" in process.stdout


def test_a_bad_cloud_conf_gives_its_line_also_as_json(doctor):
    process = doctor('[Global]\npassword="hunter2')
    [line] = process.output.splitlines()
    assert process.returncode == 1 and "cloud.conf, line" in line
    [problem] = problems(doctor('[Global]\npassword="hunter2', "-o", "json"))
    assert "not closed" in problem


def test_the_json_stays_json_where_the_terminal_takes_only_ascii(moorage, tmp_path):
    process = moorage(
        "doctor", "--cloud-config", tmp_path / "\u00e9.conf", "-o", "json", env={"PYTHONIOENCODING": "ascii"}
    )
    process.wait()
    assert "\u00e9.conf" in problems(process)[0]


def test_an_unreachable_cloud_gives_its_address(doctor):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*unanswered.getsockname())
        [problem] = problems(doctor(f"[Global]\nauth-url=http://{address}", "-o", "json"))
    assert f"{address}: connection refused" in problem
