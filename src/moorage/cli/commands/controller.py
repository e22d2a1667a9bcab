from moorage.cli.controller_flags import with_controller_flags
from moorage.frontends.shared.controller.options import Options


@with_controller_flags
def command(options: Options) -> None:
    """Give a Kubernetes cluster its load balancers, and keep them right."""
    import asyncio
    import functools

    from moorage.cli import front_ends
    from moorage.frontends.shared.controller.process import Process, serve

    load = functools.partial(front_ends.load_config, options)
    first = load()  # a standby with a bad file should fail now, and not when it is needed

    async def lead(process: Process) -> None:
        await front_ends.work(process, load() if first.rereadable else first, reload=load)

    asyncio.run(serve(options, lead, front_ends.always))
