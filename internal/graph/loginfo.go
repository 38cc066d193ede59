package graph

// LogInfo is the language of the one Java bolt that the worker has built in, which logs its tuples.
const LogInfo Language = "log-info"

// LogInfoClass is that bolt's class, in a Flux file and on the wire.
const LogInfoClass = "org.apache.storm.flux.wrappers.bolts.LogInfoBolt"
