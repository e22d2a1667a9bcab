"""`moorage cluster`: a kubeadm cluster on OpenStack, from flags and a cluster file.

Each part imports only from those below it.

commands     one module for each job of the command line; start at `commands.apply`
rollout      the order in which servers come and go; start at `rollout.actions`
kube         what a command asks of the cluster's own API: drains, etcd, readiness
session      one command's engine and state
progress     what it prints meanwhile
addons       the manifests of storage, backups and the user's own add-ons
bootstrap    the user data that turns a server into a Node
controller   Moorage itself, as that cluster's cloud controller
cloud        the Stack: what the cluster has in OpenStack
state        the folder or the object store that keeps the cluster's keys and history
kops         the conversion of kOps's files
settings     the cluster file
"""
