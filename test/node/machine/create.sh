#!/bin/bash
# create.sh COMMAND...: makes the node's namespaces, then runs the command in its network, which has no way out.
# run.ts runs this as root, in PID and mount namespaces of its own, and sets the NODE_ variables.
set -euo pipefail

# The node's root may not enter our folders, so what it runs is mounted where it may.
install -d -o "$NODE_OWNER" -g "$NODE_OWNER" "$NODE_DIR"/{bin,tools,work}
install "${0%/*}/init.sh" "$NODE_DIR"
mount --bind -o ro "$NODE_TOOLS" "$NODE_DIR/tools"
for program in $NODE_PROGRAMS; do
  touch "$NODE_DIR/bin/${program##*/}"
  mount --bind -o ro "$program" "$NODE_DIR/bin/${program##*/}"
done
# Installing the package would have made this link, by which host ports are mapped.
ln -s "$NODE_DIR/tools/usr/sbin/xtables-nft-multi" "$NODE_DIR/bin/iptables"

# The user namespace comes first, and waits for its ids. It then owns the other namespaces.
coproc node {
  for cgroup in $NODE_CGROUPS; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
  cd "$NODE_DIR/work"
  exec unshare --user --keep-caps sh -c 'echo unshared; read -r mapped; exec "$@"' sh \
    setpriv --reuid=0 --regid=0 --clear-groups --inh-caps=-all \
    unshare --mount --net --pid --uts --ipc --cgroup --fork --mount-proc "$NODE_DIR/init.sh"
}
read -r _ <&"${node[0]}"
for map in uid_map gid_map; do echo "0 $NODE_OWNER 65536" >"/proc/$node_PID/$map"; done
echo mapped >&"${node[1]}"
read -r _ <&"${node[0]}"

NODE_INIT=$(pgrep --parent "$node_PID")
export NODE_INIT
nsenter --net --target "$NODE_INIT" "$@"
