// Package clients runs Storm's own clients, unmodified, against a Gale cluster:
//
//	go test -tags clients ./test/clients
//
// It needs Java 17, Maven and Python 3 with venv. What it fetches is kept in gale-clients, in the user's cache folder.
package clients
