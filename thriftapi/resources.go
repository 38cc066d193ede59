package thriftapi

import (
	"encoding/json"

	"github.com/galestream/gale/internal/network"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

// Standing is what a supervisor has to offer, and whether it is in service.
type Standing struct {
	// Offered is zero for a supervisor of the first release, of which only the slots are known.
	Offered resource.Amounts
	// Used is what the executors that are assigned to it have asked for.
	Used resource.Amounts
	Rack string
	// Drained says that an operator has taken its host out of service: [Cluster.Drains] has the rest.
	Drained bool
	// Unhealthy is why its health checks fail, or "".
	Unhealthy string
}

// InService reports whether the supervisor takes new workers. Storm calls one that does not blacklisted.
func (s Standing) InService() bool { return !s.Drained && s.Unhealthy == "" }

// Available is what is offered and not used.
func (s Standing) Available() resource.Amounts { return s.Offered.Beyond(s.Used) }

// Shares are the resources of the parts of a topology.
type Shares struct {
	// Components has what one executor of each asks for.
	Components map[string]resource.Amounts `json:"components,omitempty"`
	// Workers has what each is assigned, by its address.
	Workers map[string]resource.Amounts `json:"workers,omitempty"`
}

// Worker returns what the worker in a slot is assigned.
func (s Shares) Worker(host string, port int) resource.Amounts {
	return s.Workers[network.Address(host, port)]
}

func encodeStanding(s Standing, to *wire.SupervisorSummary) {
	if !s.Offered.IsZero() {
		to.TotalResources = s.Offered.Map()
	}
	to.UsedMem, to.UsedCPU, to.UsedGenericResources = &s.Used.MemoryMB, &s.Used.CPU, s.Used.Named
	to.Blacklisted = new(!s.InService())
	to.Rack, to.IsDrained, to.Unhealthy = optional(s.Rack), optional(s.Drained), optional(s.Unhealthy)
}

func decodeStanding(s *wire.SupervisorSummary) Standing {
	return Standing{
		Offered: resource.Map(s.TotalResources).Amounts(),
		Used:    resource.Amounts{CPU: s.GetUsedCPU(), MemoryMB: s.GetUsedMem(), Named: s.UsedGenericResources},
		Rack:    s.GetRack(), Drained: s.GetIsDrained(), Unhealthy: s.GetUnhealthy(),
	}
}

// stormFigures returns amounts in the order of Storm's fields.
func stormFigures(a resource.Amounts) (onHeap, offHeap, cpu *float64, named map[string]float64) {
	return new(a.OnHeapMB()), &a.OffHeapMB, &a.CPU, a.Named
}

func encodeSummaryResources(t TopologyBasics, to *wire.TopologySummary) {
	to.RequestedMemonheap, to.RequestedMemoffheap, to.RequestedCPU, to.RequestedGenericResources = stormFigures(t.Requested)
	to.AssignedMemonheap, to.AssignedMemoffheap, to.AssignedCPU, to.AssignedGenericResources = stormFigures(t.Assigned)
}

func encodeInfoResources(t TopologyBasics, to *wire.TopologyInfo) {
	to.RequestedMemonheap, to.RequestedMemoffheap, to.RequestedCPU, to.RequestedGenericResources = stormFigures(t.Requested)
	to.AssignedMemonheap, to.AssignedMemoffheap, to.AssignedCPU, to.AssignedGenericResources = stormFigures(t.Assigned)
}

// wireResources is what Storm's TopologySummary and TopologyInfo say of resources.
type wireResources interface {
	GetRequestedMemonheap() float64
	GetRequestedMemoffheap() float64
	GetRequestedCPU() float64
	GetRequestedGenericResources() map[string]float64
	GetAssignedMemonheap() float64
	GetAssignedMemoffheap() float64
	GetAssignedCPU() float64
	GetAssignedGenericResources() map[string]float64
}

func decodeRequested(t wireResources) resource.Amounts {
	return resource.Amounts{
		CPU: t.GetRequestedCPU(), MemoryMB: t.GetRequestedMemonheap() + t.GetRequestedMemoffheap(),
		OffHeapMB: t.GetRequestedMemoffheap(), Named: t.GetRequestedGenericResources(),
	}
}

func decodeAssigned(t wireResources) resource.Amounts {
	return resource.Amounts{
		CPU: t.GetAssignedCPU(), MemoryMB: t.GetAssignedMemonheap() + t.GetAssignedMemoffheap(),
		OffHeapMB: t.GetAssignedMemoffheap(), Named: t.GetAssignedGenericResources(),
	}
}

func encodeShares(s Shares) (*string, error) {
	text, err := json.Marshal(s)
	return new(string(text)), err
}

// decodeShares takes nil, which an older nimbus sends, for none.
func decodeShares(text *string) (s Shares, _ error) {
	if text == nil {
		return s, nil
	}
	err := json.Unmarshal([]byte(*text), &s)
	return s, err
}
