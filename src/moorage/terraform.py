"""Runs the Terraform provider, as `python -m moorage.terraform`.

The provider's launcher names this module, and users' lock files hold the launcher's checksum.
"""

from moorage.frontends.terraform.server import main

if __name__ == "__main__":
    main()
