"""The parts of the planner that are truly about one kind. The modules at the top of `plan` name none.

    floating_ips, routes, groups    parts of a Stack with rules of their own, which `planner` calls in turn
    ports, routers, secrets         what a kind's description cannot say, as `Hooks`
    table                           which kind has which hooks
    orphans, workload               the teardown of owners of which only marks are left

A load balancer has the whole of `moorage.plan.balancer`.
"""
