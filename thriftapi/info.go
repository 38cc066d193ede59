package thriftapi

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/galestream/gale/internal/graph"
	"github.com/galestream/gale/internal/stats"
	"github.com/galestream/gale/thriftapi/internal/wire"
)

func errorsWanted(options *wire.GetInfoOptions) int {
	switch options.GetNumErrChoice() {
	case wire.NumErrorsChoice_NONE:
		return 0
	case wire.NumErrorsChoice_ONE:
		return 1
	default:
		return all
	}
}

func encodeInfo(info TopologyInfo, d detail) *wire.TopologyInfo {
	encoded := &wire.TopologyInfo{
		ID: info.ID, Name: info.Name, Status: info.Status, UptimeSecs: toSeconds(info.Uptime),
		Owner: optional(info.Owner), SchedStatus: optional(info.SchedulerStatus), ReplicationCount: optional(clamp32(info.Replicas)),
		Wait: encodeWait(info.Wait), Finished: optional(info.Finished), Errors: map[string][]*wire.ErrorInfo{},
	}
	encodeInfoResources(info.TopologyBasics, encoded)
	for _, executor := range info.Executors {
		encoded.Executors = append(encoded.Executors, encodeExecutor(executor, stormWindows[:d.windows]))
	}
	for component, reports := range info.Errors {
		encoded.Errors[component] = convert(reports[:min(d.errors, len(reports))], func(e stats.ErrorReport) *wire.ErrorInfo {
			if len(e.Text) > d.errorBytes {
				e.Text = strings.ToValidUTF8(e.Text[:d.errorBytes], "") + "…"
			}
			return encodeError(e)
		})
	}
	return encoded
}

// encodeInfoByTask is for Gale's own client.
func encodeInfoByTask(info TopologyInfo, errors int) (encoded *wire.TopologyInfo, err error) {
	encoded = encodeInfo(info, detail{errors: errors, errorBytes: all})
	for i, executor := range info.Executors {
		e := encoded.Executors[i]
		e.SupervisorID, e.Logviewer, e.IsSilent = optional(executor.SupervisorID), optional(executor.Logviewer), optional(executor.Silent)
		if e.JSONTaskStats, err = encodeTaskStats(executor.Stats); err != nil {
			return nil, err
		}
	}
	if encoded.JSONScaling, err = encodeScaling(info.Scaling); err != nil {
		return nil, err
	}
	encoded.JSONShares, err = encodeShares(info.Shares)
	return encoded, err
}

func decodeInfo(encoded *wire.TopologyInfo) (TopologyInfo, error) {
	shares, err := decodeShares(encoded.JSONShares)
	if err != nil {
		return TopologyInfo{}, fmt.Errorf("the topology's resources: %w", err)
	}
	info := TopologyInfo{TopologyBasics: decodeBasics(encoded), Shares: shares, Errors: map[string][]stats.ErrorReport{}}
	for _, summary := range encoded.Executors {
		executor, err := decodeExecutor(summary)
		if err != nil {
			return TopologyInfo{}, err
		}
		info.Executors = append(info.Executors, executor)
	}
	for component, reports := range encoded.Errors {
		info.Errors[component] = convert(reports, decodeError)
	}
	info.Scaling, err = decodeScaling(encoded.JSONScaling)
	return info, err
}

func encodeExecutor(e Executor, windows []time.Duration) *wire.ExecutorSummary {
	return &wire.ExecutorSummary{
		ExecutorInfo: &wire.ExecutorInfo{TaskStart: clamp32(e.Tasks.First), TaskEnd: clamp32(e.Tasks.Last)},
		ComponentID:  e.Component, IsSpout: &e.Spout,
		Host: e.Host, Port: clamp32(e.Port), UptimeSecs: toSeconds(e.Uptime),
		Stats: stormStats(e, windows),
	}
}

func encodeTaskStats(tasks map[int]stats.Task) (map[int32]string, error) {
	encoded := make(map[int32]string, len(tasks))
	for task, figures := range tasks {
		text, err := json.Marshal(figures)
		if err != nil {
			return nil, fmt.Errorf("the statistics of task %d: %w", task, err)
		}
		encoded[clamp32(task)] = string(text)
	}
	return encoded, nil
}

func decodeExecutor(e *wire.ExecutorSummary) (Executor, error) {
	executor := Executor{
		Tasks:     graph.Range{First: int(e.ExecutorInfo.TaskStart), Last: int(e.ExecutorInfo.TaskEnd)},
		Component: e.ComponentID, Spout: e.GetIsSpout(),
		Host: e.Host, Port: int(e.Port), Uptime: fromSeconds(e.UptimeSecs),
		SupervisorID: e.GetSupervisorID(), Logviewer: e.GetLogviewer(), Silent: e.GetIsSilent(),
		Stats: make(map[int]stats.Task, len(e.JSONTaskStats)),
	}
	for task, text := range e.JSONTaskStats {
		var figures stats.Task
		if err := json.Unmarshal([]byte(text), &figures); err != nil {
			return Executor{}, fmt.Errorf("the statistics of task %d: %w", task, err)
		}
		executor.Stats[int(task)] = figures
	}
	return executor, nil
}

func encodeError(e stats.ErrorReport) *wire.ErrorInfo {
	encoded := &wire.ErrorInfo{
		Error: e.Text, Host: optional(e.Host), Port: new(clamp32(e.Port)),
		ErrorTimeSecs: clamp32(e.Time.Unix()), ErrorTimeMillis: new(e.Time.UnixMilli()),
	}
	if e.Count > 0 {
		repeats, _ := json.Marshal(e.Repeats) // its times were read from JSON
		encoded.JSONRepeats = new(string(repeats))
	}
	return encoded
}

func decodeError(e *wire.ErrorInfo) stats.ErrorReport {
	when := time.Unix(int64(e.ErrorTimeSecs), 0)
	if e.IsSetErrorTimeMillis() {
		when = time.UnixMilli(e.GetErrorTimeMillis())
	}
	report := stats.ErrorReport{Text: e.Error, Time: when, Host: e.GetHost(), Port: int(e.GetPort())}
	_ = json.Unmarshal([]byte(e.GetJSONRepeats()), &report.Repeats) // the first release's nimbus sends none
	return report
}
