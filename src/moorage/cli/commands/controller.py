from moorage.cli import controller_flags


@controller_flags.controller
def command(arguments: list[str]) -> None:
    """Give a Kubernetes cluster its load balancers, and keep them right."""
    import asyncio
    import functools

    from moorage.cli import front_ends
    from moorage.frontends.shared.controller import announcement, flags
    from moorage.frontends.shared.controller.process import Process, serve

    options = flags.parse(arguments)
    load = functools.partial(front_ends.load_config, options)
    first = load()  # a standby with a bad file should fail now, and not when it is needed

    async def lead(process: Process) -> None:
        config = load() if first.rereadable else first
        await announcement.make(process, config)
        await front_ends.work(process, config, reload=load)

    asyncio.run(serve(options, lead, front_ends.always))
