from moorage.cli.controller_flags import with_controller_flags
from moorage.controller.options import Options


@with_controller_flags
def command(options: Options) -> None:
    """Give a Kubernetes cluster its load balancers, and keep them right."""
    import asyncio
    import functools

    from moorage.cli import front_ends
    from moorage.controller.process import serve

    load = functools.partial(front_ends.load_config, options)
    load()  # a standby with a bad file should fail now, and not when it is needed
    asyncio.run(
        serve(options, lambda process: front_ends.work(process, load(), reload=load), front_ends.always)
    )
