// Package pipelines runs topologies on a cluster, between real servers. Its tests need the build tag pipelines, a JDK,
// Maven, redis-server, PostgreSQL and MariaDB.
package pipelines
