"""The Cluster API infrastructure provider: it serves the kinds of CAPO's API.

Each part imports only from those below it.

provider, webhook   the entry points, and which change of one object concerns which other
controllers         a loop for each kind, with its credentials and its status
stacks              pure functions from those objects to Stacks
related             how the objects of one cluster find each other
suppliers           the images and floating IPs that servers get from other controllers
api                 CAPO's types, in both versions, and the CRDs
"""
