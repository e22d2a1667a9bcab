import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from rich.pretty import pretty_repr

from moorage.support.config import Credentials, Tls, credentials_from_untrusted_yaml, load
from moorage.support.config.watch import watch_credentials
from moorage.support.errors import UserError
from tests.harness.openstack.certificates import Authority

CONF = '[Global]\nauth-url=https://id.test\nusername=ann\npassword="h\u00fcnter2"\ntenant-name=shop\nregion=One\n'
YAML = """\
clouds:
  prod:
    region_name: One
    auth:
      auth_url: https://id.test
      username: ann
      project_name: shop
      password: h\u00fcnter2
"""
AUTH = {"auth_url": "https://id.test", "username": "ann", "password": "h\u00fcnter2", "project_name": "shop"}
ANN = Credentials.of(AUTH, region="One")


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def from_yaml(text):
    saved("clouds.yaml", text)
    return load(None, "prod").credentials


def test_os_password_completes_a_cloud_that_has_no_secret_and_no_other(monkeypatch):
    monkeypatch.setenv("OS_PASSWORD", AUTH["password"])
    assert from_yaml(YAML.partition("      password")[0]) == ANN
    monkeypatch.setenv("OS_PASSWORD", "another cloud's")
    assert from_yaml(YAML) == ANN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them_give_the_same_credentials(encoding, line_end):
    assert load(saved("cloud.conf", CONF.replace("\n", line_end).encode(encoding))).credentials == ANN
    assert from_yaml(YAML.replace("\n", line_end).encode(encoding)) == ANN


def test_the_environment_is_used_only_when_no_file_is_named(monkeypatch):
    for name, value in (AUTH | {"region_name": "One"}).items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)
    assert load().credentials == ANN
    monkeypatch.setenv("OS_PROJECT_ID", "another")
    assert load(saved("cloud.conf", CONF)).credentials == from_yaml(YAML) == ANN
    monkeypatch.setenv("OS_CLOUD", "prod")
    assert load().credentials == ANN


def test_os_cloud_gives_the_credentials_and_cloud_conf_the_settings():
    saved("clouds.yaml", YAML)
    config = load(saved("cloud.conf", "[LoadBalancer]\nsubnet-id=s"), "prod")
    assert (config.credentials, config.load_balancer.subnet_id) == (ANN, "s")


def test_use_clouds_fills_what_cloud_conf_leaves_empty_but_cannot_turn_checks_off():
    saved("other.yaml", YAML + "    verify: false\n    endpoint_type: internalURL\n")
    config = load(
        saved("cloud.conf", "[Global]\nuse-clouds\nclouds-file=other.yaml\nusername=bob\npassword=")
    )
    assert config.credentials == Credentials.of(
        AUTH | {"username": "bob"}, region="One", interface="internal"
    )
    assert config.files == (Path("cloud.conf"), Path("other.yaml"))


def test_a_trustee_replaces_the_user():
    conf = saved("cloud.conf", CONF + "trust-id=t\ntrustee-id=u\ntrustee-password=p")
    credentials = load(conf).credentials
    assert [credentials[name] for name in ("trust_id", "user_id", "password")] == ["t", "u", "p"]


def test_secure_yaml_profiles_anchors_and_overrides_are_merged():
    saved("clouds-public.yaml", "public-clouds: {acme: {auth: {auth_url: 'https://{region_name}.test'}}}")
    saved("secure.yaml", "clouds: {prod: {auth: {password: x}}}")
    credentials = from_yaml(
        "base: &base {profile: acme, regions: [{name: one}], load-balancer-endpoint-override: 'http://lb.test'}\n"
        "clouds:\n  prod:\n    <<: *base\n    cacert: null\n    auth: {user-id: 007}\n"
    )
    assert credentials == Credentials.of(
        {"auth_url": "https://one.test", "user_id": "007", "password": "x"},
        region="one",
        endpoint_overrides={"load-balancer": "http://lb.test"},
    )


@pytest.mark.parametrize("secret", ["0123", "no", "1e3", "2020-01-01", "12:30", "a{b}{0}", "0x1F", "nullify"])
def test_a_bare_password_stays_the_text_that_was_typed(secret):
    assert from_yaml(YAML.replace("h\u00fcnter2", secret))["password"] == secret


@pytest.mark.parametrize("secret", ["{a: b}", "[1]", "*a", "!b c", "null", "- a: 'b' #c"])
def test_a_quoted_password_that_looks_like_yaml_is_parsed_once(secret):
    assert from_yaml(YAML.replace("h\u00fcnter2", json.dumps(secret)))["password"] == secret


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *[
            (YAML.replace("h\u00fcnter2", bad), cause)
            for bad, cause in [
                ("{hunter2}", "put password in quotes"),
                ("*hunter2", "line 8"),
                ("!hunter2", "line 8"),
                ("a: hunter2", "line 8"),
                ("!!int hunter2", "not valid YAML"),
                ("!!python/name:hunter2", "line 8"),
                ("hunter2\x07", "not valid YAML"),
                ("", "password.* is missing"),
            ]
        ],
        (YAML.replace("prod", "test"), "no cloud 'prod'; it has 'test'"),
        (YAML.replace("region_name: ", "region_name:\u00a0"), "line 3.*no-break space"),
        (YAML.replace("https://", "https://ann:hunter2@"), "auth URL must look like"),
        (YAML.replace("https://", ""), "auth URL must look like"),
        (YAML + "    interface: private", "public, internal or admin"),
        (YAML + "    verify: perhaps", "true or false"),
        (YAML + "    cacert: absent.pem", "cannot read the CA file"),
        (YAML + "    cacert: clouds.yaml", "no PEM certificate"),
        (YAML + "    cert: clouds.yaml", "matching PEM pair"),
        (YAML.encode("latin-1"), "line 8: this is not UTF-8"),
        (YAML + "\0", "not valid YAML"),
        ("- hunter2", 'no "clouds:" mapping'),
        ("#" * (2**20 + 1), "limit of 1 MiB"),
        ("[" * 2000, "nested too deeply"),
        (
            "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
            "values|no .clouds",  # doubles at each line, unless PyYAML is new enough to see that
        ),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_clouds_yaml_gets_a_cause_and_no_secret(text, cause):
    with pytest.raises(UserError, match=cause) as caught:
        from_yaml(text)
    assert "hunter2" not in str(caught.value)


def test_missing_credentials_are_explained_with_the_likely_typo():
    with pytest.raises(UserError, match="--cloud-config"):
        load()
    with pytest.raises(UserError, match="No such file"):
        load(Path("absent.conf"))
    with pytest.raises(UserError, match=r"(?s)is missing.*line 4.*did you mean password"):
        load(saved("cloud.conf", CONF.replace("password", "pasword")))


def test_no_repr_shows_a_secret():
    config = load(saved("cloud.conf", CONF))
    assert "nter2" not in repr(config) + str(config) + pretty_repr(config)


def test_a_tenants_yaml_cannot_make_us_read_files_or_the_environment(monkeypatch):
    monkeypatch.setenv("OS_PROJECT_ID", "ours")
    saved("secure.yaml", "clouds: {prod: {auth: {user_id: ours}}}")
    saved("clouds-public.yaml", "public-clouds: {acme: {auth: {user_id: ours}}}")
    ca = Authority(Path())
    text = YAML + f"    profile: acme\n    cacert: {ca.file}\n    cert: {ca.issue('ours')}\n"
    assert credentials_from_untrusted_yaml(text.encode(), "prod") == ANN
    assert credentials_from_untrusted_yaml(text.encode(), "prod", ca.pem).tls == Tls(ca_pem=ca.pem)
    for plugin in ("v3oidcaccesstoken", "v3"):
        with pytest.raises(UserError, match="auth_type must be"):
            credentials_from_untrusted_yaml(f"{YAML}    auth_type: {plugin}".encode(), "prod")


def test_the_common_logins_load_no_openstack_library():
    saved("clouds.yaml", YAML)
    script = (
        "import sys; from moorage.support import clock, config;"
        "from moorage.clients.openstack.cloud import connect;"
        "c = config.load(None, 'prod'); connect(c.credentials, c.moorage, clock.Clock());"
        "print(sorted({'openstack', 'keystoneauth1', 'requests'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


async def test_a_swapped_secret_is_noticed_and_a_broken_one_leaves_the_old_credentials(caplog):
    def publish(version, text):  # as the kubelet does
        Path(version).mkdir()
        saved(f"{version}/cloud.conf", text)
        Path("..new").symlink_to(version)
        Path("..new").replace("..data")

    publish("v1", CONF)
    conf, replaced = Path("cloud.conf"), []
    conf.symlink_to("..data/cloud.conf")
    watcher = asyncio.create_task(watch_credentials(load(conf), lambda: load(conf), replaced.append))
    for version, text in [("v2", CONF + "# a note"), ("v3", CONF + 'password="hunter3')]:
        publish(version, text)
        await asyncio.sleep(60)
    [line] = caplog.messages
    assert not replaced and "keeping the old credentials" in line and "hunter3" not in line
    publish("v4", CONF + "password=new\n[LoadBalancer]\nsubnet-id=s")
    await asyncio.sleep(60)
    assert [credentials["password"] for credentials in replaced] == ["new"]
    assert "next start" in caplog.text
    watcher.cancel()


def test_a_renewed_client_certificate_makes_the_credentials_differ():
    ca = Authority(Path())
    conf = saved("cloud.conf", CONF + f"cert-file={ca.issue('me')}")
    before = load(conf).credentials
    assert before == load(conf).credentials and hash(before) == hash(load(conf).credentials)
    ca.issue("me")
    assert load(conf).credentials != before


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_certificates_are_read_however_they_were_saved(tmp_path, encoding, line_end):
    ca = Authority(tmp_path)
    for name, text in {"ca.pem": f"# Főtanúsítvány\n{ca.pem}", "me.pem": ca.issue("me").read_text()}.items():
        saved(name, text.replace("\n", line_end).encode(encoding))
    tls = from_yaml(YAML + "    cacert: ca.pem\n    cert: me.pem\n").tls
    assert tls.cert_file == "me.pem" and len(tls.context().get_ca_certs()) == 1


def test_a_vendors_profile_supplies_the_auth_url_unless_it_would_have_to_be_fetched():
    without_url = YAML.replace("      auth_url: https://id.test\n", "")
    assert "elastx" in from_yaml(without_url + "    profile: elastx")["auth_url"]
    assert from_yaml(YAML + "    profile: http://127.0.0.1:1") == ANN
    with pytest.raises(UserError, match="add auth_url"):
        from_yaml(without_url + "    profile: ovh")


def test_domains_and_the_endpoint_type_reach_the_credentials():
    text = "tenant-domain-id=a\ntenant-domain-name=b\nuser-domain-id=c\nos-endpoint-type=internal"
    found = load(saved("cloud.conf", CONF + text)).credentials
    assert [found[name] for name in ("project_domain_id", "project_domain_name", "user_domain_id")] == [
        *"abc"
    ]
    assert found.interface == "internal"


@pytest.mark.parametrize("text", ["[LoadBalancer]\nlb-version=v1", "[Metadata]\nsearch-order=disk"])
def test_what_stops_occm_is_refused_with_its_line(text):
    with pytest.raises(UserError, match="line 8"):
        load(saved("cloud.conf", CONF + text))


@pytest.mark.parametrize("blank", ["\n", "\r\n", " ", "\ufeff\n", "\u00a0"])
def test_a_blank_ca_or_other_value_counts_as_none_in_every_format(blank, monkeypatch):
    assert credentials_from_untrusted_yaml(YAML.encode(), "prod", blank) == ANN
    saved("blank.pem", blank)
    assert load(saved("cloud.conf", CONF + "ca-file=blank.pem\ncert-file=blank.pem\n")).credentials == ANN
    assert from_yaml(YAML + "    cacert: blank.pem\n") == ANN
    keys = ("cacert", "cert", "key", "interface", "auth_type", "verify", "network_endpoint_override")
    written = "".join(f"    {key}: {json.dumps(blank)}\n" for key in keys)
    assert from_yaml(f"{YAML}      project_id: {json.dumps(blank)}\n{written}") == ANN
    for name, value in (AUTH | {"region_name": "One"} | dict.fromkeys((*keys, "token"), blank)).items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)
    assert load().credentials == ANN


def test_a_ca_that_is_neither_blank_nor_a_certificate_is_refused():
    with pytest.raises(UserError, match="holds no PEM certificate"):
        credentials_from_untrusted_yaml(YAML.encode(), "prod", "-----BEGIN CERTIFICATE-----\n")


def test_a_no_break_space_in_clouds_yaml_is_named_at_the_start_and_when_the_login_fails():
    text = YAML.replace("shop", "shop\u00a0")
    saved("clouds.yaml", text)
    said = "project_name holds an invisible character, such as a no-break space"
    assert load(None, "prod").warnings == (f"in the credentials, {said}",)
    assert credentials_from_untrusted_yaml(text.encode(), "prod").quoting_hint == said
