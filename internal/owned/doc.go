// Package owned starts children that do not outlive their parent.
package owned
