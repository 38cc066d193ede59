// Package install tests the packages and docs/operations.md on make-believe machines. Its tests have the build tag install.
package install
