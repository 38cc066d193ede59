package zkstate

import "github.com/galestream/gale/internal/resource"

// A Demand is what a topology asks of the scheduler beside slots. The first release recorded none.
type Demand struct {
	// Requests has what one executor of each component asks for. It lacks the components that ask for nothing.
	Requests map[string]resource.Map `json:"requests,omitempty"`
	// Priority and HeapMB are topology.priority and topology.worker.max.heap.size.mb, if those are set.
	Priority *int    `json:"priority,omitempty"`
	HeapMB   float64 `json:"heap_mb,omitempty"`
	// OneExecutor and OneComponent limit what a worker of the resource-aware scheduler runs.
	OneExecutor  bool `json:"one_executor,omitempty"`
	OneComponent bool `json:"one_component,omitempty"`
	// Favored and Unfavored are the hosts to try first and last.
	Favored   []string `json:"favored,omitempty"`
	Unfavored []string `json:"unfavored,omitempty"`
}
