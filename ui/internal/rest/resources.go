package rest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/galestream/gale/internal/config"
	"github.com/galestream/gale/internal/resource"
	"github.com/galestream/gale/thriftapi"
)

// float reads as one in any language, even if it is whole.
func float(n float64) json.Number {
	text := resource.Figure(n)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return json.Number(text)
}

// generics is Storm's one string for named resources, as in "a=1.0 gpu.count=2.0".
func generics(a resource.Amounts) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(a.Named)) {
		pairs = append(pairs, name+"="+float(a.Named[name]).String())
	}
	return strings.Join(pairs, " ")
}

// amounts gives the members that start with "requested" or "assigned".
func amounts(prefix string, a resource.Amounts) object {
	return object{
		prefix + "MemOnHeap": float(a.OnHeapMB()), prefix + "MemOffHeap": float(a.OffHeapMB), prefix + "TotalMem": float(a.MemoryMB),
		prefix + "Cpu": float(a.CPU), prefix + "GenericResources": orNull(generics(a)),
	}
}

// clusterResources counts nothing as available on a supervisor that is out of service. It counts as fragmented what is
// free on one without a free slot, since nothing can be placed there.
func clusterResources(c thriftapi.Cluster) object {
	var total, used, available, fragmented resource.Amounts
	for _, s := range c.Supervisors {
		total, used = total.Plus(s.Offered), used.Plus(s.Used.Min(s.Offered))
		if s.InService() {
			available = available.Plus(s.Available())
		}
		if s.InService() && s.UsedSlots >= s.Slots {
			fragmented = fragmented.Plus(s.Available())
		}
	}
	return object{
		"totalMem": float(total.MemoryMB), "availMem": float(available.MemoryMB), "fragmentedMem": float(fragmented.MemoryMB),
		"totalCpu": float(total.CPU), "availCpu": float(available.CPU), "fragmentedCpu": float(fragmented.CPU),
		"memAssignedPercentUtil": percent(used.MemoryMB, total.MemoryMB), "cpuAssignedPercentUtil": percent(used.CPU, total.CPU),
		"totalGenerics": generics(total), "availGenerics": generics(available),
	}
}

func percent(part, whole float64) string {
	if whole == 0 {
		return "0.0"
	}
	return decimal(100 * part / whole)
}

func supervisorResources(c thriftapi.Cluster, s thriftapi.SupervisorSummary) object {
	service, reason := c.ServiceOf(s)
	o := object{"blacklisted": !s.InService(), "rack": s.Rack, "service": service, "serviceReason": reason}
	for prefix, a := range map[string]resource.Amounts{"total": s.Offered, "used": s.Used, "avail": s.Available()} {
		o.with(object{prefix + "Mem": float(a.MemoryMB), prefix + "Cpu": float(a.CPU), prefix + "GenericResources": orNull(generics(a))})
	}
	return o
}

func drainsOf(c thriftapi.Cluster) []object {
	drains := []object{}
	for _, d := range c.Drains {
		drains = append(drains, object{"host": d.Host, "stage": d.Stage, "waitsFor": append([]string{}, d.WaitsFor...)})
	}
	return drains
}

// ownerResources describes the owner in the path, or else all who have a topology or a guarantee.
func (a api) ownerResources(r *http.Request) (object, error) {
	cluster, err := a.Cluster(r.Context())
	if err != nil {
		return nil, err
	}
	conf, err := a.configuration(r)
	if err != nil {
		return nil, err
	}
	var guarantees map[string]map[string]float64
	if config.SchedulerName(conf) == config.ResourceAwareScheduler {
		guarantees = config.UserPools.Get(conf)
	}
	owned := map[string][]thriftapi.TopologySummary{}
	for owner := range guarantees {
		owned[owner] = nil
	}
	for _, t := range cluster.Topologies {
		owned[t.Owner] = append(owned[t.Owner], t)
	}
	if owner := r.PathValue("owner"); owner != "" {
		topologies := topologySummary(thriftapi.Cluster{Topologies: owned[owner]})
		return describeOwner(owner, owned[owner], guarantees[owner]).with(topologies), nil
	}
	owners := []object{}
	for _, owner := range slices.Sorted(maps.Keys(owned)) {
		owners = append(owners, describeOwner(owner, owned[owner], guarantees[owner]))
	}
	return object{"owners": owners, "schedulerDisplayResource": true}, nil
}

func describeOwner(owner string, topologies []thriftapi.TopologySummary, guarantee map[string]float64) object {
	var executors, workers, tasks int
	var requested, assigned resource.Amounts
	for _, t := range topologies {
		executors, workers, tasks = executors+t.Executors, workers+t.Workers, tasks+t.Tasks
		requested, assigned = requested.Plus(t.Requested), assigned.Plus(t.Assigned)
	}
	o := object{
		"owner": owner, "totalTopologies": len(topologies), "totalExecutors": executors, "totalWorkers": workers, "totalTasks": tasks,
		"totalMemoryUsage": float(assigned.MemoryMB), "totalCpuUsage": float(assigned.CPU), "isolatedNodes": -1,
		"totalReqOnHeapMem": float(requested.OnHeapMB()), "totalReqOffHeapMem": float(requested.OffHeapMB),
		"totalReqMem": float(requested.MemoryMB), "totalReqCpu": float(requested.CPU),
		"totalAssignedOnHeapMem": float(assigned.OnHeapMB()), "totalAssignedOffHeapMem": float(assigned.OffHeapMB),
	}
	if guarantee == nil {
		return o.with(each("memoryGuarantee cpuGuarantee memoryGuaranteeRemaining cpuGuaranteeRemaining", "N/A"))
	}
	return o.with(object{
		"memoryGuarantee": float(guarantee["memory"]), "memoryGuaranteeRemaining": float(guarantee["memory"] - assigned.MemoryMB),
		"cpuGuarantee": float(guarantee["cpu"]), "cpuGuaranteeRemaining": float(guarantee["cpu"] - assigned.CPU),
	})
}
