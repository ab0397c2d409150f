package svix

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/store"
)

// Each kind of task is a replay.
const recoverTask, missingTask, bulkTask = "endpoint.recover", "endpoint.replay", "endpoint.bulk-replay"

// included is the deliveries that the tasks without a filter take.
var included = map[string]store.Status{recoverTask: store.Failed, missingTask: store.Missed}

type taskOut struct {
	ID        string           `json:"id"`
	Task      string           `json:"task"`
	Status    string           `json:"status"`
	UpdatedAt time.Time        `json:"updatedAt"`
	Data      map[string]int64 `json:"data,omitempty"`
}

// showTask calls a replay finished once it has queued all its deliveries.
func showTask(b store.Bulk) taskOut {
	out := taskOut{taskID(b.ID), bulkTask, "running", *cmp.Or(b.QueuedAt, &b.CreatedAt), map[string]int64{"messagesSent": b.Queued}}
	for task, status := range included {
		if slices.Equal(b.Statuses, []store.Status{status}) && b.Filter.Labels == (store.Labels{}) {
			out.Task = task
		}
	}
	if b.Status == "stopped" {
		out.Status = "failed"
	} else if b.QueuedAt != nil {
		out.Status = "finished"
	}
	return out
}

func (c *call) startReplay(e store.Endpoint, task string, input admin.ReplayInput) (any, error) {
	replay, err := c.admin.StartReplay(c, c.caller, e.Tenant, e.ID, input)
	return taskOut{ID: taskID(replay.ID), Task: task, Status: "running", UpdatedAt: replay.CreatedAt}, err
}

func replaying(task string) func(*call, store.Endpoint) (any, error) {
	return func(c *call, e store.Endpoint) (any, error) {
		within, err := decode[admin.Range](c)
		if err != nil {
			return nil, err
		}
		return c.startReplay(e, task, admin.ReplayInput{Range: within, Include: []string{string(included[task])}})
	}
}

func bulkReplay(c *call, e store.Endpoint) (any, error) {
	in, err := decode[struct {
		admin.Range
		EventTypes []string `json:"eventTypes"`
		Channel    string   `json:"channel"`
		Tag        string   `json:"tag"`
		Status     *int     `json:"status"`
		CodeClass  *int     `json:"statusCodeClass"`
	}](c)
	input := admin.ReplayInput{Range: in.Range, Include: []string{"failed", "succeeded"}, Type: cmp.Or(in.EventTypes...), Tag: in.Tag, Channel: in.Channel}
	if in.Status != nil {
		input.Include = map[int][]string{success: {"succeeded"}, fail: {"failed"}, canceled: {"cancelled"}}[*in.Status]
	}
	switch {
	case err != nil:
		return nil, err
	case len(in.EventTypes) > 1:
		return nil, unsupported("eventTypes", "a replay takes one type or all, so start one for each")
	case in.EventTypes != nil && strings.TrimSpace(input.Type) == "":
		return nil, admin.Invalid("eventTypes", "is empty: name a type, or leave it out to replay all types")
	case in.CodeClass != nil:
		return nil, unsupported("statusCodeClass", "filter by status")
	case input.Include == nil:
		return nil, unsupported("status", "only what has ended is replayed; POST /v1/tenants/{tenant}/endpoints/{id}/retry hurries what waits")
	}
	return c.startReplay(e, bulkTask, input)
}

func getTask(c *call) (any, error) {
	bulk, err := c.admin.Bulk(c, c.caller, replayID(c.path("task")))
	if missing(err) || err == nil && bulk.Action != store.ReplayAll {
		err = store.NotFoundError("background task")
	}
	return showTask(bulk), err
}

// listTasks filters a page after reading it, so one may be short and not the last.
func listTasks(c *call) (any, error) {
	w, err := c.window(descending)
	if err != nil {
		return nil, err
	}
	slice, err := c.admin.ReplaysIn(c, c.caller, w)
	list := listOf(c, slice, showTask)
	list.Data = slices.DeleteFunc(list.Data, func(t taskOut) bool {
		return t.Task != cmp.Or(c.param("task"), t.Task) || t.Status != cmp.Or(c.param("status"), t.Status)
	})
	return list, err
}
