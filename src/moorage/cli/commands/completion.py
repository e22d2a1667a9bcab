from typing import Literal


def command(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print the script that completes commands and flags. Load it with `source <(moorage completion bash)`."""
    from moorage.cli.main import application

    print(application().generate_completion(shell=shell))
