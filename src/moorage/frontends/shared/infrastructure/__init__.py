"""What a cluster's infrastructure and a machine look like, as parts of Stacks. Nothing here does I/O.

Names are inputs. Wherever a part uses another, it takes an id, or a `Ref` if both are in one Stack.
"""
