package galetest

// MaxTuples lets a test overflow the record quickly.
var MaxTuples = &maxTuples
