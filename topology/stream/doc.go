// Package stream builds a topology from typed operators, such as maps, windows and joins, which the compiler checks.
package stream
