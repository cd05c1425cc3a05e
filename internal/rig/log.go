package rig

import (
	"encoding/json"
	"sync"
	"time"
)

// ModelEntry records one model request. Times are Unix milliseconds; DoneMS
// and Status stay 0 while the request is in flight.
type ModelEntry struct {
	AtMS          int64           `json:"at_ms"`
	StartMS       int64           `json:"start_ms"` // when it left the capacity queue
	DoneMS        int64           `json:"done_ms"`
	Token         string          `json:"token"`
	Turn          int             `json:"turn"`
	Status        int             `json:"status"`
	Authorization string          `json:"authorization"`
	Priority      json.RawMessage `json:"priority"`
	Tools         []string        `json:"tools"`
	Body          json.RawMessage `json:"body,omitempty"`
}

// ToolEntry records one tool call, on arrival.
type ToolEntry struct {
	AtMS int64           `json:"at_ms"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
	Meta json.RawMessage `json:"meta"`
}

type turnKey struct {
	token string
	turn  int
}

// journal holds all the state that /reset clears.
type journal struct {
	mu       sync.Mutex
	model    []*ModelEntry
	tools    []ToolEntry
	attempts map[turnKey]int
}

// Reset clears the log and the FailFirst and CutFirst counters.
func (r *Rig) Reset() {
	j := &r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.model, j.tools, j.attempts = nil, nil, map[turnKey]int{}
}

func (j *journal) addModel(e *ModelEntry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.AtMS = time.Now().UnixMilli()
	j.model = append(j.model, e)
}

// start stamps e and returns its attempt number for this token and turn, from 1.
func (j *journal) start(e *ModelEntry) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.StartMS = time.Now().UnixMilli()
	key := turnKey{e.Token, e.Turn}
	j.attempts[key]++
	return j.attempts[key]
}

func (j *journal) finish(e *ModelEntry, status int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.DoneMS, e.Status = time.Now().UnixMilli(), status
}

func (j *journal) addTool(e ToolEntry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	e.AtMS = time.Now().UnixMilli()
	j.tools = append(j.tools, e)
}

// Log is every call since the last reset, in order of arrival.
type Log struct {
	Model []ModelEntry `json:"model"`
	Tools []ToolEntry  `json:"tools"`
}

// Log returns a copy of the log.
func (r *Rig) Log() Log {
	j := &r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	model := make([]ModelEntry, len(j.model))
	for i, e := range j.model {
		model[i] = *e
	}
	return Log{model, append([]ToolEntry{}, j.tools...)}
}

// Counts sums up a Log.
type Counts struct {
	Model  int            `json:"model"`
	Tools  int            `json:"tools"`
	ByTool map[string]int `json:"by_tool"`
}

// Counts counts the calls since the last reset.
func (r *Rig) Counts() Counts {
	j := &r.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	byTool := map[string]int{}
	for _, e := range j.tools {
		byTool[e.Name]++
	}
	return Counts{len(j.model), len(j.tools), byTool}
}
