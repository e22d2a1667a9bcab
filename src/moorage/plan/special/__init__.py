"""The parts of the planner that are truly about one kind. The modules at the top of `plan` name none.

    port_addresses, routes, groups  parts of a Stack with rules of their own, which `planner` calls in turn
    floating_ips                    attaching, keeping and releasing one, for a port or a load balancer
    loans                           lending one to another owner
    ports, routers, secrets,
    trunks, volumes                 what a kind's description cannot say, as `Hooks`
    table                           which kind has which hooks
    orphans, workload               the teardown of owners of which only marks are left

A load balancer has the whole of `moorage.plan.balancer`.
"""
