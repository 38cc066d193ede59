# What every daemon and client of the cluster is told. GALE_CONF_A_B sets the key a.b.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gale
data:
  GALE_CONF_NIMBUS_SEEDS: nimbus-0.nimbus.gale.svc,nimbus-1.nimbus.gale.svc,nimbus-2.nimbus.gale.svc
  GALE_CONF_DRPC_SERVERS: drpc-0.drpc.gale.svc,drpc-1.drpc.gale.svc
  GALE_CONF_STORM_ZOOKEEPER_SERVERS: zookeeper-0.zookeeper.gale.svc,zookeeper-1.zookeeper.gale.svc,zookeeper-2.zookeeper.gale.svc
  GALE_CONF_STORM_ZOOKEEPER_PORT: "2281"
  GALE_CONF_STORM_ZOOKEEPER_SSL_ENABLE: "true"
  GALE_CONF_STORM_ZOOKEEPER_AUTH_SCHEME: digest
  GALE_CONF_GALE_TLS_DIR: /etc/storm/tls
  # A pod's name may not resolve yet when its daemon starts.
  GALE_CONF_GALE_BIND_ADDRESS: 0.0.0.0
  GALE_CONF_STORM_LOCAL_DIR: /var/lib/storm
  GALE_CONF_GALE_LOG_FORMAT: json
  GALE_CONF_TOPOLOGY_MIN_REPLICATION_COUNT: "2"
