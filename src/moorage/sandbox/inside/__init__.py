"""Code that runs inside the OpenStack services, in their own virtual environment.

The folder is copied beside a sandbox's data and imported there as `inside`, so it imports nothing of Moorage.
"""
