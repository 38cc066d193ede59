// Package multilang tests shell components that are written on the real libraries: pystorm, and Storm's own storm.py
// and storm.js. It needs Python with pip, Node.js and Maven, and so the build tag clients.
package multilang
