"""Deterministic simulation: the real controller between both models, on virtual time, driven by one seed.

    scenes/     one for each front end: what its users do, and an oracle that reads only the two models
    weather     the faults, which all scenes share
    stage       runs the controller, crashes it, and checks each write against what is foreign
    history     what users have ever asked for; notice_board has what Events say now
    plays       the two plots: a random one for a seed, and a crash at one given write

`python -m tests.simulation --help` runs and replays seeds. docs/guarantees.md says what this shows.
"""
