"""The same cases on the model cloud and on the real services. Where they differ, the model is wrong.

The cases share one project and one load balancer in each world, and each leaves them as it found them.
"""
