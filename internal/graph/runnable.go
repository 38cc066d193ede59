package graph

import "github.com/galestream/gale/internal/config"

// CheckRunnable returns every reason why t cannot run under conf, which must be all that its workers would get.
// A submitter, who lacks what nimbus adds to the configuration, can only call [Validate].
func CheckRunnable(t *Topology, conf config.Config) error {
	if err := Validate(t, conf); err != nil {
		return err
	}
	return CheckHolding(t, conf)
}
