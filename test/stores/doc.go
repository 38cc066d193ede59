// Package stores tests connect/sql on real databases. SQLite is always among them. The build tag pipelines adds
// PostgreSQL and MariaDB, which must then be installed.
package stores
