package ontology

import (
	"encoding/json"
	"time"
)

// ScheduleRequest asks for a workflow to be run at set times.
type ScheduleRequest struct {
	Name     string                     `json:"name,omitempty" doc:"Default: the workflow's name."`
	Workflow string                     `json:"workflow"`
	Cron     string                     `json:"cron" doc:"Five cron fields, @hourly, @daily, @weekly, @monthly, @yearly or @every DURATION." example:"0 9 * * MON-FRI"`
	Timezone string                     `json:"timezone,omitempty" doc:"An IANA name. Default: UTC."`
	CatchUp  Duration                   `json:"catch_up,omitempty" doc:"How late a tick may still start after an outage. Default: 5m."`
	Task     string                     `json:"task,omitempty"`
	Inputs   map[string]json.RawMessage `json:"inputs,omitempty"`
	Capture  bool                       `json:"capture,omitempty"`
	Priority Priority                   `json:"priority,omitempty"`
}

// ScheduleState is a schedule and what has become of its ticks.
type ScheduleState struct {
	Name     string `json:"name"`
	Workflow string `json:"workflow"`
	Cron     string `json:"cron"`
	Timezone string `json:"timezone"`
	// Owner is the principal with whose rights it runs.
	Owner  string `json:"owner"`
	Paused bool   `json:"paused"`
	// Problem is why a tick would start no run now.
	Problem *Failure  `json:"problem,omitempty"`
	NextAt  time.Time `json:"next_at,omitzero"`
	// Ticks fired. Skipped ones fell while the last run was open, and Missed ones in an outage.
	Ticks   int `json:"ticks"`
	Skipped int `json:"skipped"`
	Missed  int `json:"missed"`
	// LastRun is the run of the latest tick that started one.
	LastRun    RunID  `json:"last_run,omitempty"`
	LastStatus Status `json:"last_status,omitempty"`
}
