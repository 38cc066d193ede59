package ui

import "github.com/galestream/gale/thriftapi"

func drainsOf(cluster thriftapi.Cluster) (drains []object) {
	for _, d := range cluster.Drains {
		drains = append(drains, object{"host": d.Host, "stage": d.Stage, "waits_for": d.WaitsFor})
	}
	return drains
}

func resourcesOf(info thriftapi.TopologyInfo) object {
	return object{"requested": info.Requested, "assigned": info.Assigned, "components": info.Shares.Components}
}
