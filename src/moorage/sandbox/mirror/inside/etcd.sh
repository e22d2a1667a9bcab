#!/bin/sh
# Runs etcd 3.5 with the arguments that kubeadm gives to 3.6, where two flags have new names.
for argument; do
    shift
    case $argument in
        --feature-gates=InitialCorruptCheck=*) argument=--experimental-initial-corrupt-check=${argument##*=} ;;
        --watch-progress-notify-interval=*) argument=--experimental-${argument#--} ;;
    esac
    set -- "$@" "$argument"
done
exec /usr/local/libexec/etcd "$@"
