"""The public clouds that clouds.yaml can name as its `profile`, with what it takes to log in to each.

These facts are from openstacksdk's vendor list, to which a test holds them. The SDK itself would add 24 MB.
"""

from typing import Any

# Keystone's URL and the default region.
_CLOUDS = {
    "auro": ("https://api.van2.auro.io:5000/v3", "RegionOne"),
    "betacloud": ("https://api-1.betacloud.de:5000", "betacloud-1"),
    "binero": ("https://auth.binero.cloud:5000/v3", "europe-se-1"),
    "bluebox": ("", "RegionOne"),
    "catalyst": ("https://api.cloud.catalyst.net.nz:5000/v2.0", "nz-por-1"),
    "citycloud": ("https://{region_name}.citycloud.com:5000/v3/", "Buf1"),
    "conoha": ("https://identity.{region_name}.conoha.io", "sin1"),
    "dreamcompute": ("https://iad2.dream.io:5000", "RegionOne"),
    "elastx": ("https://ops.elastx.cloud:5000/v3", "se-sto"),
    "entercloudsuite": ("https://api.entercloudsuite.com/", "it-mil1"),
    "fuga": ("https://identity.api.fuga.io:5000", "cystack"),
    "ibmcloud": ("https://identity.open.softlayer.com", "london"),
    "internap": ("https://identity.api.cloud.inap.com", "ams01"),
    "limestonenetworks": ("https://auth.cloud.lstn.net:5000/v3", "us-dfw-1"),
    "otc": ("https://iam.{region_name}.otc.t-systems.com/v3", "eu-de"),
    "otc-swiss": ("iam-pub.eu-ch2.sc.otc.t-systems.com/v3", "eu-ch2"),
    "ovh-us": ("https://auth.cloud.ovh.us/", "US-EAST-VA-1"),
    "rackspace": ("https://identity.api.rackspacecloud.com/v2.0/", "DFW"),
    "switchcloud": ("https://identity.compute.cloud.switch.ch/v3", "zhw"),
    "switchengines": ("https://keystone.cloud.switch.ch:5000/v3", "LS"),
    "ultimum": ("https://console.ultimum-cloud.com:5000/", "RegionOne"),
    "unitedstack": ("https://identity.api.ustack.com/v3", "bj1"),
    "zetta": ("https://identity.api.zetta.io/v3", "no-osl1"),
}
_IN_THE_DEFAULT_DOMAIN = ("auro", "fuga", "ovh-us")


def profile(name: str) -> dict[str, Any]:
    """Returns a vendor's defaults as an entry of clouds.yaml, which is empty if the name is unknown."""
    if name not in _CLOUDS:
        return {}
    url, region = _CLOUDS[name]
    auth = {"auth_url": url} if url else {}
    if name in _IN_THE_DEFAULT_DOMAIN:
        auth |= {"user_domain_name": "Default", "project_domain_name": "Default"}
    return {"auth": auth, "regions": [region]}
