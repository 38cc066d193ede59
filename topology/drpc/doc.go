// Package drpc lets a topology answer calls, as a server's function would: a caller sends a function's name and a string,
// and waits for the string that the topology makes of it.
//
// [Func] serves a Go function. [Requests] begins a chain of steps that spread each call over many tasks, and know when
// their part has all arrived. [Spout] and [ReturnResults] are the two ends on their own, with Storm's tuples, for any bolts in between.
//
// Callers use a [Client], HTTP, or Storm's own clients, all through the daemon storm drpc. Without a cluster, call with
// gale.LocalCluster.Call or galetest.Run.Call.
package drpc
