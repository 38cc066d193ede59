// Package payments tests examples/payments on real daemons, Kafka and PostgreSQL, under the build tag "pipelines".
// The flag -events sets the size of its input.
package payments
