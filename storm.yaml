# Gale's configuration, in Storm's format. As it stands, a cluster runs on this machine alone.
# The values shown are the defaults. docs/configuration.md lists every key, and where this file is looked for.

# Where ZooKeeper is.
#storm.zookeeper.servers: ["127.0.0.1"]
#storm.zookeeper.port: 2181
# The znode that holds the cluster's state. It must not be one that Storm uses.
#storm.zookeeper.root: "/storm"

# Where clients and supervisors look for nimbus.
#nimbus.seeds: ["127.0.0.1"]
#nimbus.thrift.port: 6627

# Where a daemon keeps its files, and its workers' logs. Relative paths start at the working directory.
#storm.local.dir: "storm-local"
#storm.log.dir: "logs"

# A supervisor runs at most one worker on each port.
#supervisor.slots.ports: [6700, 6701, 6702, 6703]

# For several machines, give each the name at which the others reach it. Whoever can reach a cluster can run code on
# every node, so any name but loopback also needs gale.tls.dir, as docs/operations.md shows, or else gale.insecure: true.
# That also lets every user of this machine change the cluster, and not just root and the daemons' user and group.
#storm.local.hostname: "127.0.0.1"
#gale.insecure: false

# DRPC servers are looked for on the hosts of nimbus.seeds, unless drpc.servers lists others. These are their ports.
#drpc.port: 3772
#drpc.invocations.port: 3773
#drpc.http.port: 3774

# Where the UI listens.
#ui.host: "127.0.0.1"
#ui.port: 8080
