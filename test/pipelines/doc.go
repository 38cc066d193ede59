// Package pipelines runs the Kafka examples on a cluster, with a real broker and a real Redis. Its tests need the
// build tag pipelines, a JDK, Maven and redis-server.
package pipelines
