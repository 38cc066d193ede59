package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// What one executor of a component asks for. Package resource reads these.
var (
	ComponentCPU       = optionalKey("topology.component.cpu.pcore.percent", 0, amount)
	OnHeapMB           = optionalKey("topology.component.resources.onheap.memory.mb", 0, amount)
	OffHeapMB          = optionalKey("topology.component.resources.offheap.memory.mb", 0, amount)
	ComponentResources = optionalKey("topology.component.resources.map", nil, amounts)
)

// How a topology wants to be placed.
var (
	Priority              = newKey("topology.priority", 29, integer(0, maxInt))
	OneExecutorPerWorker  = newKey("topology.ras.one.executor.per.worker", false, boolean)
	OneComponentPerWorker = newKey("topology.ras.one.component.per.worker", false, boolean)
	FavoredNodes          = optionalKey("topology.scheduler.favored.nodes", nil, listOf(text))
	UnfavoredNodes        = optionalKey("topology.scheduler.unfavored.nodes", nil, listOf(text))
)

// What a supervisor offers. It measures the CPU and the memory unless they are set.
var (
	CPUCapacity         = optionalKey("supervisor.cpu.capacity", 0, amount)
	MemoryCapacityMB    = optionalKey("supervisor.memory.capacity.mb", 0, amount)
	SupervisorResources = optionalKey("supervisor.resources.map", nil, amounts)
	Rack                = optionalKey("gale.supervisor.rack", "", text)
)

// A supervisor's health checks.
var (
	// HealthCheckDir is below Storm's home if it is relative.
	HealthCheckDir      = newKey("storm.health.check.dir", "healthchecks", text)
	HealthCheckTimeout  = durationKey("storm.health.check.timeout.ms", 5*time.Second, time.Millisecond)
	FailOnHealthTimeout = newKey("storm.health.check.fail.on.timeouts", true, boolean)
	HealthCheckInterval = durationKey("gale.health.check.secs", 30*time.Second, time.Second)
)

// How nimbus shares the cluster.
var (
	Scheduler = optionalKey("storm.scheduler", "", text)
	// IsolatedMachines is by topology name.
	IsolatedMachines = optionalKey("isolation.scheduler.machines", nil, mapOf(integer(1, maxInt)))
	// UserPools has each owner's guarantee of "cpu" and "memory".
	UserPools = optionalKey("resource.aware.scheduler.user.pools", nil, mapOf(guarantee))
)

// The values of [Scheduler] that Gale knows, without their Java package.
const (
	DefaultScheduler       = "DefaultScheduler"
	EvenScheduler          = "EvenScheduler"
	ResourceAwareScheduler = "ResourceAwareScheduler"
	IsolationScheduler     = "IsolationScheduler"
)

// SchedulerName returns the class that [Scheduler] names, without its package.
func SchedulerName(c Config) string {
	class := Scheduler.Get(c)
	return class[strings.LastIndexByte(class, '.')+1:]
}

// Home returns Storm's "home", the folder whose bin/ holds this executable, or "". That of the Debian package is where
// its storm.yaml is.
func Home() string {
	home := installation()
	if home == "/usr" {
		return "/etc/storm"
	}
	return home
}

func amount(value any) (float64, error) {
	n, ok := number(value)
	if !ok || n < 0 || n > maxInt {
		return 0, fmt.Errorf("a number from 0 to %d", maxInt)
	}
	return n, nil
}

// maxResources and maxResourceNameBytes bound a map of resources, which is stored in ZooKeeper.
const maxResources, maxResourceNameBytes = 32, 128

func amounts(value any) (map[string]float64, error) {
	named, err := mapOf(amount)(value)
	if len(named) > maxResources {
		return nil, fmt.Errorf("a map of at most %d resources", maxResources)
	}
	for name := range named {
		if name == "" || len(name) > maxResourceNameBytes {
			return nil, fmt.Errorf("a map whose names have 1 to %d bytes", maxResourceNameBytes)
		}
	}
	return named, err
}

func guarantee(value any) (map[string]float64, error) {
	errShape := errors.New("a map with numbers for cpu and memory")
	named, err := amounts(value)
	if err != nil {
		return nil, errShape
	}
	for name := range named {
		if name != "cpu" && name != "memory" {
			return nil, errShape
		}
	}
	return named, nil
}

func mapOf[T any](parse func(any) (T, error)) func(any) (map[string]T, error) {
	return func(value any) (map[string]T, error) {
		entries := reflect.ValueOf(value)
		if entries.Kind() != reflect.Map {
			return nil, errors.New("a map by name")
		}
		parsed := make(map[string]T, entries.Len())
		for name, entry := range entries.Seq2() {
			item, err := parse(entry.Interface())
			if err != nil {
				return nil, fmt.Errorf("a map in which each value is %w", err)
			}
			parsed[fmt.Sprint(name.Interface())] = item
		}
		return parsed, nil
	}
}
