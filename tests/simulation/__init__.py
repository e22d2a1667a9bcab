"""Deterministic simulation: the real controller between both models, on virtual time, driven by one seed.

    scenarios/  one for each front end: what its users do, and an oracle that reads only the two models
    injector    the faults, which all scenarios share
    run         starts the controller, crashes it, and checks each write against what is foreign
    history     which versions of an object the controller may be acting on
    schedules   the order of actions and faults: a random one for a seed, or a crash at one given write

`python -m tests.simulation --help` runs and replays seeds. docs/tested.md says what this shows.
"""
