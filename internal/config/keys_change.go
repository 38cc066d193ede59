package config

// ReplaceWait is the -w of a replace, in seconds. It travels in the submitted configuration because the submitter of
// every release passes that on unchanged. Nimbus takes it out, so it is not among the topology's settings.
var ReplaceWait = optionalKey("gale.replace.wait.secs", 0, integer(0, maxInt))

// DiscardRows lets one command give up rows that a sink has yet to write. Nimbus takes it out of a submitted configuration.
var DiscardRows = newKey("gale.discard.rows", false, boolean)
