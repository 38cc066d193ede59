package config

// TLSDir turns on mutual TLS, with the files that `storm certs` writes.
var TLSDir = optionalKey("gale.tls.dir", "", text)

// Storm's keys for a protected ZooKeeper. The stores are PEM files.
var (
	ZooKeeperAuthScheme  = optionalKey("storm.zookeeper.auth.scheme", "", oneOf("digest"))
	ZooKeeperAuthPayload = optionalKey("storm.zookeeper.auth.payload", "", text)
	ZooKeeperTLS         = newKey("storm.zookeeper.ssl.enable", false, boolean)
	ZooKeeperKeyStore    = optionalKey("storm.zookeeper.ssl.keystore.path", "", text)
	ZooKeeperTrustStore  = optionalKey("storm.zookeeper.ssl.truststore.path", "", text)
)
