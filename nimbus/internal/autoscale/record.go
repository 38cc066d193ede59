package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/galestream/gale/internal/scaling"
)

const (
	// The first ban lasts this many times as long as a lull must. Each further one lasts twice as long, up to longestBan.
	firstBanLulls = 6
	longestBan    = 24 * time.Hour
	// workersBan stands for the workers, where a ban names a component.
	workersBan = ""
)

// Taken returns the record to store with a verdict's step.
func Taken(v Verdict, now time.Time) scaling.Record {
	record := v.Record.With(scaling.Decision{Step: *v.Step, Time: now, Outcome: scaling.Pending})
	record.UsersWorkers = cmp.Or(record.UsersWorkers, v.Step.FromWorkers)
	record.UsersTasks = map[string]int{}
	for _, change := range v.Step.Changes {
		record.UsersTasks[change.Component] = change.From
	}
	maps.Copy(record.UsersTasks, v.Record.UsersTasks)
	return record
}

// Failed returns a record whose pending step could not be taken, and is not to be tried again soon.
func Failed(s Situation, record scaling.Record, reason string) scaling.Record {
	step := record.Pending().Step
	return banned(s, record, step.Kind, subjectsOf(step), "The last step failed. "+reason).Settled(scaling.Failed, reason)
}

// kept returns a record whose pending step did well, so that earlier ones which did not are forgotten.
func kept(record scaling.Record, result string) scaling.Record {
	step := record.Pending().Step
	subjects := subjectsOf(step)
	record.Bans = slices.DeleteFunc(slices.Clone(record.Bans), func(b scaling.Ban) bool {
		return b.Kind == step.Kind && slices.Contains(subjects, b.Component)
	})
	return record.Settled(scaling.Kept, result)
}

// subjectsOf lists what a step resizes, as bans name it.
func subjectsOf(step scaling.Step) (subjects []string) {
	for _, change := range step.Changes {
		subjects = append(subjects, change.Component)
	}
	if step.FromWorkers != step.ToWorkers {
		subjects = append(subjects, workersBan)
	}
	return subjects
}

// maxBanReason keeps the bans of a large topology within its znode.
const maxBanReason = 300

func banned(s Situation, record scaling.Record, kind scaling.Kind, subjects []string, reason string) scaling.Record {
	record.Bans = slices.Clone(record.Bans)
	for _, subject := range subjects {
		i := slices.IndexFunc(record.Bans, func(b scaling.Ban) bool { return b.Component == subject && b.Kind == kind })
		if i < 0 {
			i = len(record.Bans)
			record.Bans = append(record.Bans, scaling.Ban{Component: subject, Kind: kind})
		}
		ban := &record.Bans[i]
		length := firstBanLulls * min(s.ShrinkAfter, longestBan)
		for range ban.Count {
			length = min(2*length, longestBan)
		}
		ban.Count++
		ban.Until, ban.Reason = s.Now.Add(min(length, longestBan)), fmt.Sprintf("%.*s", maxBanReason, reason)
	}
	return record
}

// ban returns the ban that is in force on steps of one kind for a component, or nil.
func (s Situation) ban(subject string, kind scaling.Kind) *scaling.Ban {
	for _, ban := range s.Record.Bans {
		if ban.Component == subject && ban.Kind == kind && s.Now.Before(ban.Until) {
			return &ban
		}
	}
	return nil
}

func (s Situation) isBanned(step scaling.Step) bool {
	return slices.ContainsFunc(subjectsOf(step), func(subject string) bool { return s.ban(subject, step.Kind) != nil })
}
