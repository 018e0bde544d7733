#!/bin/bash
# The node's first process. It gives the node its own system folders and network, and then reaps orphans.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
hostname node
mount --make-rshared /

for folder in /run /opt; do mount -t tmpfs -o mode=755 tmpfs $folder; done
for folder in lib log tmp; do
  mkdir var-$folder
  mount --bind var-$folder /var/$folder
done
# Debian's programs look for their libraries and helpers where they would have been installed.
mount -t overlay -o "lowerdir=/usr/lib:$NODE_DIR/tools/usr/lib" overlay /usr/lib

# These settings are the whole machine's, and the kubelet would tune them.
for folder in /proc/sys/{fs,kernel,vm}; do mount --bind -o ro $folder $folder; done

mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
while IFS=: read -r _ controllers _; do
  folder=/sys/fs/cgroup/${controllers#name=}
  if [ -n "$controllers" ]; then
    mount --mkdir -t cgroup -o "$controllers" cgroup "$folder"
  else
    mount --mkdir -t cgroup2 cgroup2 "${folder}unified"
  fi
done </proc/self/cgroup

# A bridge with no ports holds the node's address. The only routes lead to pods, Services and load balancers.
ip link set lo up
ip link add node type bridge
ip address add 10.243.0.1/24 dev node
ip link set node up
ip route add 10.96.0.0/16 dev node
ip route add 10.245.0.0/16 dev node
echo 1 >/proc/sys/net/ipv4/ip_forward

echo ready
while :; do sleep infinity; done
