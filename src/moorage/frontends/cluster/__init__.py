"""`moorage cluster`: a kubeadm cluster on OpenStack, from flags and a cluster file.

Each part imports only from those below it.

commands     create, update, get, kubeconfig and delete; start at `commands.apply`
rollout      the order in which servers come and go
kube         what a command asks of the cluster's own API: drains, etcd, readiness
session      one command's engine and state folder
progress     what it prints meanwhile
bootstrap    the user data that turns a server into a Node
controller   Moorage itself, as that cluster's cloud controller
cloud        the Stack: what the cluster has in OpenStack
state        the folder that keeps the cluster's keys and history
settings     the cluster file
"""
