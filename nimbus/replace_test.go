package nimbus_test

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/thriftapi"
)

func TestAReplaceKeepsTheNumberOfWorkersUnlessItSetsOne(t *testing.T) {
	c := newCluster(t)
	c.employ(new(crew), "a", 1, 2, 3)
	d := c.nimbus(config.Config{config.Workers.Name: 2})
	expectWorkers := func(want int) {
		t.Helper()
		topology := c.awaitNoChange()
		_, conf, err := d.Stored(t.Context(), topology.ID)
		must(t, err)
		if got, shown := len(topology.Assignment.Workers), config.Workers.Get(conf); got != want || shown != want {
			t.Errorf("it has %d workers, and its configuration says %d; want %d", got, shown, want)
		}
	}
	silent := d.replacement()
	delete(silent.Config, config.Workers.Name)
	must(t, d.Submit(t.Context(), silent))
	expectWorkers(2)
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Workers: 3}))
	expectWorkers(3)
	must(t, d.Submit(t.Context(), silent))
	expectWorkers(3)
	must(t, d.Submit(t.Context(), d.replacement()))
	expectWorkers(2)
}

func TestReplacesOfANewNameAtOnceSucceedOrNameTheChange(t *testing.T) {
	const callers = 5
	c := newCluster(t)
	c.employ(new(crew), "a", 1, 2)
	// No caller gets further until all have found the name free.
	var arrived sync.WaitGroup
	arrived.Add(callers)
	places := make(chan struct{}, callers)
	d := c.nimbusLogging(hooked(t, map[string]func(){"stored a topology's files": func() {
		select {
		case places <- struct{}{}:
			arrived.Done()
			arrived.Wait()
		default:
		}
	}}))
	outcomes := make(chan error, callers)
	for range callers {
		client, s := d.dial(), d.replacement()
		go func() { outcomes <- client.Submit(t.Context(), s) }()
	}
	succeeded := 0
	for range callers {
		if err := <-outcomes; err == nil {
			succeeded++
		} else if !strings.Contains(err.Error(), "being replaced") {
			t.Errorf("a replace failed with: %v", err)
		}
	}
	if succeeded < 2 {
		t.Errorf("%d succeeded; want the one that submits, and at least one that replaces it", succeeded)
	}
	d.awaitFolders(c.awaitNoChange())
}

func TestTheWaitOfAReplaceOutlivesNimbusAndARebalanceShortensIt(t *testing.T) {
	c, crew := newCluster(t), new(crew)
	crew.unfetched.Store(true)
	c.employ(crew, "a", 1, 2)
	d := c.nimbus(config.Config{config.ShutdownGrace.Name: never})
	d.submit("t", 1)
	client, s, outcome := d.dial(), d.replacement(), make(chan error, 1)
	s.Config["gale.replace.wait.secs"] = 3600
	go func() { outcome <- client.Submit(t.Context(), s) }()
	c.awaitStage("distributing")
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Wait: new(30 * time.Minute)}))
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Wait: new(2 * time.Hour)}))
	d.stop()
	<-outcome
	d = c.nimbus(d.conf)

	crew.unfetched.Store(false)
	c.awaitStage("draining")
	if got := *c.topology("t").Topology.Pending; got.WaitSecs != 1800 || got.WhenDrained {
		t.Errorf("the wait is %+v; want the shortest that was asked for", got)
	}
	must(t, d.Rebalance(t.Context(), "t", thriftapi.Rebalancing{Wait: new(time.Duration(0))}))
	if got := c.awaitNoChange().Assignment.Tasks(); got != 7 {
		t.Errorf("it has %d tasks; want the replacement's 7", got)
	}
}
