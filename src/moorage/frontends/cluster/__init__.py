"""`moorage cluster`: a kubeadm cluster on OpenStack, from flags and a cluster file."""
